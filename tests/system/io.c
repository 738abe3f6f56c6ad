/* Tests the store by failing each of SQLite's I/O calls in turn, over a cycle of storing, evicting
 * and importing. */
#include "daemon/store/store.h"
#include "proto/limits.h"
#include "tests/support/compile.h"
#include "tests/support/database.h"
#include "tests/support/faulty_vfs.h"

#define OWNER 7
#define STORED 4
#define IMPORTED 2
#define ENTRY_COUNT (STORED + IMPORTED)

static struct packed_entry parcels[ENTRY_COUNT];
static const struct scope own = {OWNER};

static struct store *store_at(enum store_role role, const char *name)
{
    return store_new(&(struct store_options){role, in_sandbox(name),
                                             role == STORE_CACHE ? 256 * KIB : INT64_MAX});
}

/* Compiles real entries that share a header, and packs them. Also exports them to a bundle, from
 * which each cycle imports the last IMPORTED entries. */
static void entries_make(void)
{
    struct hash keys[ENTRY_COUNT];
    struct error error;
    file_write("shared.h", "// Both a blob and a dependency.\n");
    for (int i = 0; i < ENTRY_COUNT; i++) {
        const char *source = FORMAT("#include \"shared.h\"\n%s", bulky_source(i, 24));
        hash_parse(kcache_artifact_key(COMPILE(COMPILED, .source = source,
                                               .label = i % STORED ? NULL : FORMAT("l%d", i))),
                   0, &keys[i]);
    }
    KCACHE(0, "export", "--all", "bundle");
    struct store *bundle = store_at(STORE_BUNDLE, "bundle");
    for (int i = 0; i < ENTRY_COUNT; i++)
        ck_assert(scope_pack(bundle, &scratch, &(struct scope){OWNER_SHARED},
                             &(struct pack){keys[i]}, &parcels[i], &error));
    store_free(bundle);
}

/* Puts an entry and then evicts, as the daemon's writer thread does. Returns whether the put was
 * acknowledged. */
static bool packed_entry_keep(struct store *store, struct arena *arena,
                              const struct packed_entry *packed)
{
    struct hashes evicted;
    struct error error;
    bool added;
    store_enter(store);
    bool kept = store_put(store, OWNER, packed, bytes_of("", 0), &added, &error);
    store_trim(store, arena, &evicted, &error);
    store_leave(store);
    return kept;
}

static void cycle_run(struct store *store, struct arena *arena, bool *acknowledged)
{
    struct error error;
    for (int i = 0; i < STORED; i++)
        acknowledged[i] = packed_entry_keep(store, arena, &parcels[i]);
    struct store *bundle = store_at(STORE_BUNDLE, "bundle");
    for (int i = STORED; i < ENTRY_COUNT; i++) {
        struct packed_entry packed;
        acknowledged[i] = scope_pack(bundle, arena, &(struct scope){OWNER_SHARED},
                                     &(struct pack){parcels[i].key}, &packed, &error) &&
                          packed_entry_keep(store, arena, &packed);
    }
    store_free(bundle);
}

static void store_check(struct store *store, struct arena *arena, const bool *acknowledged,
                        long nth)
{
    struct verify_result findings;
    struct error error = {0};
    ck_assert_msg(packed_entry_keep(store, arena, &parcels[1]),
                  "call %ld: caching did not resume: %s", nth,
                  store_health(store)->last_error.text);
    ck_assert_msg(!*store_health(store)->damaged_path, "call %ld: the store was set aside", nth);
    ck_assert(store_verify(store, arena, OWNER, true, &findings, &error));
    ck_assert_msg(!findings.report.faults.count, "call %ld: %s", nth,
                  findings.report.faults.items[0].value);
    for (int i = 0; i < ENTRY_COUNT; i += STORED) {
        struct search search = {
            {&(struct query){.arch = "sm_80", .build = "", .label = FORMAT("l%d", i)},
             &(struct rejections){0}}};
        ck_assert(scope_search(store, arena, &own, &search, &error));
        ck_assert_msg(search.answer.outcome
                          ? bytes_equal(search.answer.artifact, parcels[i].artifact)
                          : !acknowledged[i],
                      "call %ld: an acknowledged entry was lost", nth);
    }
}

#define TOTAL(name) "(SELECT value FROM counters WHERE name = '" name "')"

TEST_ROWS(store_is_consistent_whichever_call_fails, 3)
{
    entries_make();
    faulty_vfs_install();
    long nth = 0;
    for (bool fired = true; fired; nth++) {
        struct arena arena = {0};
        bool acknowledged[ENTRY_COUNT];
        vfs_fault = (struct vfs_fault){nth, .lasting = row > 0, .full = row > 1};
        struct store *store = store_at(STORE_CACHE, "trial.db");
        cycle_run(store, &arena, acknowledged);
        if (nth % 2) /* The daemon ends while the disk is still bad. */
            store_free(store);
        fired = vfs_fault.fired;
        vfs_fault.left = -1;
        if (nth % 2)
            store = store_at(STORE_CACHE, "trial.db");
        store_check(store, &arena, acknowledged, nth);
        store_free(store);
        arena_release(&arena);

        ck_assert_int_eq(
            database_query(
                "trial.db",
                "SELECT " TOTAL(
                    "entries") " = (SELECT count(*) FROM entries)"
                               " AND " TOTAL(
                                   "bytes") " = (SELECT sum(length(data)) FROM blobs)"
                                            " AND " TOTAL(
                                                "weight") " = (SELECT sum(weight) FROM entries) + "
                                                          "(SELECT sum(length(data) + 80) FROM "
                                                          "blobs)"
                                                          " AND (SELECT sum(labels) FROM entries) "
                                                          "= "
                                                          "(SELECT count(*) FROM labels)"
                                                          " AND NOT EXISTS (SELECT 1 FROM blobs "
                                                          "WHERE id NOT IN (SELECT blob FROM "
                                                          "uses))"),
            1);
        ck_assert(fired || database_query("trial.db", "SELECT " TOTAL("evictions")) > 0);
        unlink("trial.db");
    }
    ck_assert_int_gt(nth, 300);
}

TEST(repair_does_not_mistake_a_failed_read_for_damage)
{
    entries_make();
    faulty_vfs_install();
    struct store *store = store_at(STORE_CACHE, "audited.db");
    ck_assert(packed_entry_keep(store, &scratch, &parcels[0]));
    store_free(store);

    long call = 0;
    for (bool fired = true; fired; call++) {
        struct verify_result findings;
        struct error error;
        vfs_fault = (struct vfs_fault){.left = -1};
        store = store_at(STORE_CACHE, "audited.db");
        vfs_fault.left = call;
        bool audited = store_verify(store, &scratch, OWNER, true, &findings, &error);
        ck_assert_msg(!audited || !(findings.broken || findings.damaged_entries.count),
                      "call %ld: %s", call, findings.report.faults.items[0].value);
        fired = vfs_fault.fired;
        vfs_fault.left = -1;
        store_free(store);
    }
    ck_assert_int_gt(call, 10);
}

TEST(store_that_writes_a_large_value_is_not_taken_for_stalled)
{
    struct store *store =
        store_new(&(struct store_options){.path = "large.db", .max_bytes = INT64_MAX});
    for (size_t size = 1; size < 1024 * MIB; size *= 128 * MIB) {
        struct tool_output output = {"data", bytes_of(arena_new(&scratch, size, 1), size)};
        struct artifact artifact = {.outputs = {&output, 1, 0}};
        struct packed_entry packed = {.key = {{size > 1}},
                                      .origin = "",
                                      .library = "",
                                      .artifact =
                                          record_encode(&scratch, &artifact_schema, &artifact)};
        struct error error;
        store_enter(store);
        ck_assert_msg(store_put(store, 0, &packed, bytes_of("", 0), &(bool){0}, &error), "%s",
                      error.text);
        usleep(10000);
        ck_assert_int_eq(store_stalled_microseconds(store) == 0, size > 1);
        store_leave(store);
    }
    store_free(store);
}
