/* Fuzzes the readers of remote objects. The input is tried as a whole object. It is then tried as
 * the content of a valid object, because no mutation gets past the checksum. */
#include "daemon/remote/object.h"

#include "tests/fuzz/target.h"

void target_run(struct arena *arena, struct bytes input)
{
    const struct bytes objects[] = {input, entry_wrap(arena, input)};
    for (size_t i = 0; i < COUNT_OF(objects); i++) {
        struct index index;
        struct packed_entry packed;
        struct unpacked_entry parts;
        if (index_unwrap(arena, objects[i], &index))
            LIST_EACH (info, &index.infos)
                entry_info_fit(
                    info, &(struct search_criteria){&(struct query){.arch = "sm_90", .build = ""},
                                                    &(struct rejections){0}, true});
        if (entry_unwrap(arena, objects[i], &packed, &parts))
            REQUIRE(hash_equal(entry_key(&parts.artifact, hash_of(packed.manifest)), packed.key));
    }
}
