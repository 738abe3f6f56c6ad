/* Fuzzes the readers of remote objects. The input is tried as a whole object. It is then tried as
 * the content of a valid object, because no mutation gets past the checksum. */
#include "daemon/remote/object.h"

#include "daemon/remote/marks.h"
#include "tests/fuzz/target.h"

#define LIMIT (16 * MIB)

static void index_read(struct arena *arena, struct bytes object)
{
    struct index index;
    struct rejection rejection = {.seen = {"value.h", PATH_FILE}};
    struct search_criteria wanted = {&(struct query){.arch = "sm_90", .build = ""},
                                     &(struct rejections){&rejection, 1, 0}, true};
    if (!record_unwrap(arena, object, LIMIT, &index_schema, &index))
        return;
    LIST_EACH (item, &index.items) {
        struct known_files known =
            known_files_make(arena, &wanted, &(struct contents){&item->marks, 1, 0});
        entry_info_fit(&(struct entry_info){item->key, item->arch, item->build, item->next_arch},
                       &wanted);
        marks_distance(item->marks, &known);
        signer_format(arena, item->signer);
    }
}

/* The second attempt trusts whichever key the object names. */
static void entry_read(struct arena *arena, struct bytes object)
{
    const size_t magic_bytes = 4;
    bool names_key = object.size >= magic_bytes + SIGNER_BYTES;
    const struct trust trusts[] = {
        {0},
        {true, names_key ? bytes_of(object.data + magic_bytes, SIGNER_BYTES) : bytes_of("", 0)}};
    for (size_t i = 0; i < COUNT_OF(trusts); i++) {
        struct packed_entry packed;
        struct unpacked_entry parts;
        struct error ignored;
        if (!entry_unwrap(arena, object, &trusts[i], &packed, &parts, &ignored))
            continue;
        REQUIRE(hash_equal(entry_key(&parts.artifact, hash_of(packed.manifest)), packed.key));
        const char *fault = packed_entry_assess(arena, &packed, &trusts[i]);
        REQUIRE(!fault || !trusts[i].is_required);
    }
}

void target_run(struct arena *arena, struct bytes input)
{
    const struct bytes objects[] = {input, object_wrap(arena, input)};
    for (size_t i = 0; i < COUNT_OF(objects); i++) {
        index_read(arena, objects[i]);
        entry_read(arena, objects[i]);
        record_unwrap(arena, objects[i], LIMIT, &lease_schema, &(struct lease){0});
        record_unwrap(arena, objects[i], LIMIT, &run_record_schema, &(struct run_record){0});
        record_unwrap(arena, objects[i], LIMIT, &use_list_schema, &(struct use_list){0});
    }
}
