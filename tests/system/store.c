/* Tests the store on disk: damaged entries, the size limit, and the schema. */
#include "tests/support/compile.h"
#include "tests/support/database.h"

#include <stdlib.h>
#include <sys/stat.h>

#define HEADED .source = "#include \"v.h\"\n" PROBE

#define OF_ARTIFACT " WHERE hash = (SELECT artifact FROM entries)"

static const char *const damages[] = {
    "UPDATE blobs SET data = flip(data)" OF_ARTIFACT,
    "UPDATE blobs SET data = substr(data, 1, length(data) - 1)" OF_ARTIFACT,
    "UPDATE blobs SET size = size * 1000000" OF_ARTIFACT,
    "UPDATE blobs SET data = flip(data) WHERE hash = (SELECT manifest FROM entries)",
    "DELETE FROM blobs" OF_ARTIFACT,
    "UPDATE entries SET key = flip(key)",
    "UPDATE entries SET artifact = manifest",
};

TEST_ROWS(damaged_entry_is_never_served_and_is_recompiled, COUNT_OF(damages))
{
    file_write("v.h", "#define VALUE 101\n");
    struct bytes cubin = cubin_of(COMPILE(COMPILED, HEADED));
    ck_assert_int_eq(store_query(damages[row]), 1);
    ck_assert(bytes_equal(cubin_of(COMPILE(COMPILED, HEADED)), cubin));
    ck_assert_int_eq(number_field(json_object_get(stats_now(), "miss_causes"), "damaged"), 1);
    ck_assert_int_eq(store_query("SELECT count(*) FROM entries"), 1);
    ck_assert(bytes_equal(cubin_of(COMPILE(HIT, HEADED)), cubin));
}

TEST(entry_whose_row_names_another_architecture_is_not_served_for_it)
{
    file_write("v.h", "#define VALUE 101\n");
    COMPILE(COMPILED, HEADED, .arch = "sm_90");
    store_query("UPDATE entries SET arch = 'sm_80'");
    assert_contains(kcache_artifact_ptx(COMPILE(COMPILED, HEADED), NULL), ".target sm_80");
}

static long long folder_bytes(void)
{
    return strtoll(SHELL("cat cache/store.db* cache/daemon.log | wc -c").out, NULL, 10);
}

TEST(store_stays_within_its_limit_by_evicting_the_least_recently_used)
{
    setenv("KCACHE_MAX_SIZE", "1M", true);
    const char *favourite = bulky_source(0, 50);
    COMPILE(COMPILED, .source = favourite);
    for (int i = 1; i <= 40; i++) {
        COMPILE(COMPILED, .source = bulky_source(i, 50));
        ck_assert_int_le(folder_bytes(), 1 << 20);
        COMPILE(HIT, .source = favourite);
    }
    ck_assert_int_ge(counted("entries"), 10);
    ck_assert_int_eq(counted("entries") + counted("evictions"), 41);
    COMPILE(HIT, .source = bulky_source(40, 50));
    COMPILE(COMPILED, .source = bulky_source(1, 50));
    ck_assert_int_eq(number_field(json_object_get(stats_now(), "miss_causes"), "evicted"), 1);
}

TEST(entry_larger_than_the_limit_is_served_and_evicts_nothing)
{
    setenv("KCACHE_MAX_SIZE", "256K", true);
    COMPILE(COMPILED, .source = bulky_source(1, 1));
    file_write("big.cu", bulky_source(101, 600));
    assert_contains(KCACHE(0, "compile", "big.cu", "-a", "80").err, "raise KCACHE_MAX_SIZE");
    COMPILE(HIT, .source = bulky_source(1, 1));
    ck_assert_int_le(folder_bytes(), 256 << 10);
}

TEST_ROWS(space_comes_back_on_clear_or_under_a_lower_limit, 2)
{
    for (int i = 0; i < 5; i++)
        COMPILE(COMPILED, .source = bulky_source(i, 300));
    ck_assert_int_gt(folder_bytes(), 1400 << 10);
    KCACHE(0, row ? "stop" : "clear");
    setenv("KCACHE_MAX_SIZE", "300K", true);
    ck_assert_int_eq(counted("bytes"), 0);
    ck_assert_int_lt(folder_bytes(), 200 << 10);
    COMPILE(COMPILED, .source = bulky_source(0, 300));
}

TEST(input_is_stored_once_and_compressed_only_where_that_pays)
{
    file_write("v.h", FORMAT("%100000s#define VALUE X\n", ""));
    COMPILE(COMPILED, HEADED, OPTIONS("-DX=1"));
    COMPILE(COMPILED, HEADED, OPTIONS("-DX=2"));
    ck_assert_int_eq(store_query("SELECT count(*) FROM blobs WHERE size > 100000"), 1);
    ck_assert_int_lt(store_query("SELECT length(data) FROM blobs WHERE size > 100000"), 1000);
    ck_assert_int_eq(store_query("SELECT count(*) FROM blobs WHERE length(data) > size"), 0);
    ck_assert_int_gt(store_query("SELECT count(*) FROM blobs WHERE codec = 0"), 0);
}

TEST(store_from_a_newer_release_is_left_alone_and_the_kernel_compiles)
{
    file_write("v.h", "#define VALUE 101\n");
    COMPILE(COMPILED, HEADED);
    ck_assert_int_eq(store_query("PRAGMA user_version"), 2);
    store_query("PRAGMA user_version = 3");
    struct bytes before = file_read("cache/store.db");
    assert_value(COMPILE(COMPILED, HEADED), 101);
    assert_contains(KCACHE(1, "ls").err, "format 3, from a newer kcache");
    ck_assert(bytes_equal(file_read("cache/store.db"), before));
}
