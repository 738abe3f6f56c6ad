/* Tests recovery from a damaged or deleted store, and the verify and gc commands. */
#include "client/transport/route.h"
#include "tests/support/compile.h"
#include "tests/support/database.h"

#include <stdlib.h>

#define NUMBERED(n) .source = "#define VALUE " #n "\n" PROBE

static const char *const damage_commands[] = {
    "yes 'not a database' | head -n 10 >$f",
    "dd if=/dev/urandom of=$f bs=4096 seek=1 count=200 conv=notrunc",
    "truncate -s 10000 $f",
    "printf XXXX | dd of=$f bs=1 seek=68 conv=notrunc",
};

TEST_ROWS(damaged_database_is_set_aside_and_service_goes_on, COUNT_OF(damage_commands))
{
    COMPILE(COMPILED, NUMBERED(101));
    KCACHE(0, "stop");
    SHELL(FORMAT("f=cache/store.db; %s", damage_commands[row]));
    struct bytes wreck = file_read("cache/store.db");
    assert_value(COMPILE(COMPILED, NUMBERED(101)), 101);
    COMPILE(HIT, NUMBERED(101));
    ck_assert_int_eq(counted("entries"), 1);
    ck_assert(bytes_equal(file_read(text_field(status_now(), "set_aside")), wreck));
    KCACHE(0, "stop");
    assert_contains(KCACHE(1, "verify").out, "set aside");
    assert_contains(KCACHE(0, "status").out, "a damaged store was set aside");
    KCACHE(0, "verify", "--repair");
    KCACHE(0, "verify");
}

static const char *const removals[] = {"rm cache/store.db", "rm cache/store.db-wal",
                                       "rm cache/store.db*", "rm -rf cache"};

TEST_ROWS(caching_resumes_when_files_are_deleted_under_the_daemon, COUNT_OF(removals))
{
    COMPILE(COMPILED, NUMBERED(101));
    SHELL(removals[row]);
    assert_value(compile_any((kcache_request){NUMBERED(101)}), 101);
    COMPILE(COMPILED, NUMBERED(102));
    KCACHE(0, "stop");
    assert_value(COMPILE(HIT, NUMBERED(102)), 102);
    KCACHE(0, "verify", "--repair");
}

TEST(verify_finds_a_damaged_header_that_hits_never_read_and_repair_drops_it)
{
    file_write("v.h", FORMAT("%100000s#define VALUE 101\n", ""));
    const char *key = kcache_artifact_key(COMPILE(COMPILED, .source = "#include \"v.h\"\n" PROBE));
    COMPILE(COMPILED, NUMBERED(102));
    store_query("UPDATE blobs SET data = flip(data) WHERE size > 100000");
    const json_t *report = json_only(KCACHE(1, "verify", "--json").out);
    ck_assert_int_eq(number_field(report, "entries"), 2);
    ck_assert_str_eq(text_field(json_array_get(json_object_get(report, "faults"), 0), "key"), key);
    KCACHE(0, "verify", "--repair");
    ck_assert_int_eq(number_field(KCACHE_JSON("verify", "--repair"), "entries"), 1);
    COMPILE(HIT, NUMBERED(102));
}

static const char *const trees[] = {"entries_by_name",
                                    "sqlite_autoindex_entries_1",
                                    "sqlite_autoindex_blobs_1",
                                    "labels_by_entry",
                                    "tags",
                                    "uses"};

TEST_ROWS(repair_salvages_entries_and_labels_from_a_database_with_a_broken_page, COUNT_OF(trees))
{
    COMPILE(COMPILED, NUMBERED(101), .label = "kept");
    COMPILE(COMPILED, NUMBERED(102));
    long long page =
        store_query(FORMAT("SELECT rootpage FROM sqlite_master WHERE name = '%s'", trees[row]));
    SHELL(FORMAT("dd if=/dev/zero of=cache/store.db bs=4096 seek=%lld count=1 conv=notrunc",
                 page - 1));
    assert_contains(KCACHE(0, "verify", "--repair").out, "took 2 sound entries back");
    KCACHE(0, "verify");
    assert_contains(KCACHE(0, "get", "@kept", "--emit", "ptx").out, ", 101;");
    COMPILE(HIT, NUMBERED(102));
    SHELL("ls cache/damaged-*.salvaged");
}

TEST(repair_salvages_what_is_left_of_a_database_that_was_cut_short)
{
    COMPILE(COMPILED, NUMBERED(101), .label = "kept");
    COMPILE(COMPILED, .source = bulky_source(102, 100));
    KCACHE(0, "stop");
    SHELL("truncate -s -8192 cache/store.db");
    assert_contains(KCACHE(0, "verify", "--repair").out, "took 1 sound entries back");
    assert_contains(KCACHE(0, "get", "@kept", "--emit", "ptx").out, ", 101;");
}

TEST(gc_takes_a_size_or_an_age_and_leaves_labels)
{
    for (int i = 0; i < 6; i++)
        COMPILE(COMPILED, .source = bulky_source(i, 100), .label = i ? NULL : "first");
    ck_assert_int_eq(number_field(KCACHE_JSON("gc", "--max-age", "1h"), "removed"), 0);
    store_query("UPDATE entries SET used = used - 40 * 86400000000 WHERE id <= 2");
    ck_assert_int_eq(number_field(KCACHE_JSON("gc", "--max-age", "30d"), "removed"), 1);
    ck_assert_int_ge(number_field(KCACHE_JSON("gc", "--max-size", "460K"), "removed"), 2);
    ck_assert_int_le(counted("disk_bytes"), 500 << 10);
    COMPILE(HIT, .source = bulky_source(5, 100));
    assert_contains(KCACHE(0, "gc", "--max-size", "0").err, "of added and labelled entries");
    ck_assert_int_eq(counted("entries"), 1);
    assert_contains(KCACHE(2, "gc", "--max-age", "soon").err, "--max-age is 'soon'");
}

TEST(pattern_past_its_limit_is_refused_by_the_command_and_by_the_daemon)
{
    COMPILE(COMPILED, NUMBERED(101), .label = "kept");
    const char *pattern = FORMAT("*%60000d", 1);
    assert_contains(KCACHE(1, "ls", pattern).err, "a pattern has at most 8192 bytes");
    struct error error;
    ck_assert(!connection_call(client_resolve(NULL, &error), ROUTE_SHARED, MESSAGE_LIST,
                               &(struct filter){.label_pattern = pattern}, &scratch,
                               MESSAGE_LISTING, &(struct listing){0}, &error));
    ck_assert_int_eq(error.status, STATUS_LIMIT);
    COMPILE(COMPILED, NUMBERED(102));
    KCACHE(0, "show", "@kept");
}

TEST(statement_that_sqlite_refuses_does_not_set_a_sound_store_aside)
{
    COMPILE(COMPILED, NUMBERED(101), .label = "kept");
    store_query("CREATE TRIGGER refuse BEFORE INSERT ON entries BEGIN SELECT "
                "abs(-9223372036854775807 - 1); END");
    for (int i = 0; i < 2; i++)
        COMPILE(COMPILED, NUMBERED(102));
    KCACHE(0, "verify", "--repair");
    KCACHE(0, "show", "@kept");
    ck_assert_str_eq(SHELL("find cache -name 'damaged*'").out, "");
}

TEST(store_that_lacks_a_table_is_set_aside)
{
    COMPILE(COMPILED, NUMBERED(101));
    store_query("DROP TABLE uses");
    for (int i = 0; i < 2; i++)
        compile_any((kcache_request){NUMBERED(102)});
    COMPILE(HIT, NUMBERED(102));
    assert_contains(text_field(status_now(), "set_aside"), "damaged-");
}
