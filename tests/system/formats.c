/* Tests compatibility with the files of each release, which tests/formats/freeze.py
 * recorded. The NVRTC that made them need not be installed. */
#include "client/transport/route.h"
#include "tests/support/database.h"
#include "tests/support/farm.h"
#include "tests/support/manual_client.h"

#include <stdlib.h>

#define FROZEN_ENTRIES 2

static const char *const releases[] = {"1", "1.1", "2"};
#define FORMAT_1_RELEASES 2

/* A test has each of its rows once for each release. This copies that release's fixtures, and
 * returns the row within the release. */
static size_t fixtures_copy(int test_row)
{
    size_t row = (size_t)test_row;
    SHELL(FORMAT("cp -r '%s/%s'/* . && chmod -R u+w .", in_source("tests/formats"),
                 releases[row % COUNT_OF(releases)]));
    return row / COUNT_OF(releases);
}

static void store_adopt(void)
{
    static const char *const tables[] = {"blobs", "entries", "labels", "counters"};
    SHELL("mkdir -m 700 cache && mv store.db cache");
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        database_query("cache/store.db", FORMAT("UPDATE %s SET owner = %u", tables[i], geteuid()));
}

/* Submits a request exactly as the fixtures' release made it, and returns how it was served. */
static uint64_t frozen_request_outcome(void)
{
    struct error error;
    struct listing listing;
    struct packed_entry packed;
    struct unpacked_entry parts;
    struct answer answer;
    kcache_client *client = client_resolve(NULL, &error);
    struct connection *bundle = connection_to_bundle(client, "whole.kcache", false, &error);
    ck_assert(connection_request(bundle, MESSAGE_LIST, &(struct filter){0}, &scratch,
                                 MESSAGE_LISTING, &listing, &error));
    ck_assert(connection_request(bundle, MESSAGE_PACK, &(struct pack){listing.entries.items->key},
                                 &scratch, MESSAGE_PACKED_ENTRY, &packed, &error));
    ck_assert(packed_entry_unpack(&scratch, &packed, &parts, &error));
    connections_free(bundle);

    struct submission submission = {{.arch = "sm_80"},
                                    record_encode(&scratch, &request_schema, &parts.request),
                                    SUBMIT_CACHED_ONLY};
    ck_assert(connection_call(client, ROUTE_SHARED, MESSAGE_SUBMIT, &submission, &scratch,
                              MESSAGE_ANSWER, &answer, &error));
    ck_assert(hash_equal(answer.key, packed.key));
    return answer.outcome;
}

static const struct holder {
    const char *file, *setting, *outcome;
    bool has_labels, has_headers;
} holders[] = {
    {"store.db", NULL, "hit", true, true},
    {"whole.kcache", NULL, "hit", true, true},
    {"whole.kcache", "KCACHE_SEEDS", "seed", true, true},
    {"stripped.kcache", NULL, "hit", true},
    {"stripped.kcache", "KCACHE_SEEDS", "seed", true},
    {"remote", "KCACHE_REMOTE", "remote"},
};

TEST_ROWS(store_bundle_seed_and_remote_of_each_release_are_still_served,
          COUNT_OF(holders) * COUNT_OF(releases))
{
    const struct holder *holder = &holders[fixtures_copy(row)];
    setenv("KCACHE_NVRTC", "none", true);
    if (holder->setting)
        setenv(holder->setting, holder->file, true);
    else if (holder != holders)
        KCACHE(0, "import", holder->file);
    else
        store_adopt();

    if (holder->has_labels) {
        KCACHE(0, "get", "@k-1", "-a", "80", "-o", "labelled.cubin");
        ck_assert(bytes_equal(file_read("labelled.cubin"), file_read("k-1.cubin")));
        assert_contains(KCACHE(0, "get", "@k-2", "-a", "80", "--emit", "ptx").out, ", 102;");
        ck_assert_uint_eq(json_array_size(json_lines(KCACHE(0, "ls", "--json").out)),
                          FROZEN_ENTRIES);
    }
    KCACHE(0, "verify");
    if (holder->has_labels && !holder->setting)
        assert_contains(KCACHE(0, "export", "again.kcache", "--all").out, "2 entries");

    if (row % (int)COUNT_OF(releases) == 0) {
        KCACHE(3, "compile", PROJECT_COMPILE); /* Release 1.0 read sources otherwise. */
        ck_assert_uint_eq(frozen_request_outcome() == OUTCOME_REMOTE, !holder->has_labels);
        return;
    }
    ck_assert_str_eq(project_outcome(100), holder->outcome);
    KCACHE(0, "compile", PROJECT_COMPILE, "-o", "served.cubin");
    ck_assert(bytes_equal(file_read("served.cubin"), file_read("k-1.cubin")));
    file_write("project/include/v.h", "#define VALUE 0\n");
    const char *reason = KCACHE(3, "compile", PROJECT_COMPILE).err;
    assert_contains(reason, "v.h changed");
    if (holder->has_headers)
        assert_contains(KCACHE(0, "why", PROJECT_COMPILE).out, "-#define VALUE (100 + N)");
}

#define RELEASE_1_FLAGS                                                                            \
    "-a", "80", "--emit", "ptx", "--", "-O3", "-Xcompiler", "-fPIC,-DUNUSED", "-Wreorder",         \
        "--expt-relaxed-constexpr", "--extended-lambda", "-Xptxas", "-O2,-maxrregcount,32",        \
        "-Xcudafe", "--diag_suppress=177,550", "--default-stream", "per-thread", "-lcudart"

TEST_ROWS(entry_of_release_1_misses_by_source_with_the_reason, 2)
{
    const char *source = in_source("tests/formats/1-rewrite/k.cu");
    setenv("KCACHE_SEEDS", in_source("tests/formats/1-rewrite/flags.kcache"), true);
    setenv("KCACHE_ANY_NVRTC", "1", true);
    setenv(row ? "KCACHE_NVRTC" : "KCACHE_CACHED_ONLY", row ? "none" : "1", true);
    assert_contains(KCACHE(3, "compile", source, RELEASE_1_FLAGS).err, "kcache 1.0 made the entry");
    ck_assert_int_eq(counted("misses"), 1);
    const char *key = text_field(json_only(KCACHE(0, "ls", "--json").out), "key");
    assert_contains(KCACHE(0, "get", key, "--emit", "ptx").out, ", 101;");
}

/* A machine whose system headers are not those of the fixture's maker must say so. */
TEST_ROWS(entries_of_nvcc_and_of_another_compiler_are_still_served, COUNT_OF(releases) - 1)
{
    fixtures_copy(1 + row);
    setenv("KCACHE_SEEDS", "tools.kcache", true);
    setenv("KCACHE_NVCC", "none", true);
    assert_contains(KCACHE(0, "get", "@by-nvcc", "--emit", "ptx").out, ", 104;");
    struct process run =
        process_run(WORDS("kcache", "compile", "project/k.cu", "-Iproject/include", "-DN=4", "-a",
                          "80", "--compiler", "nvcc", "--emit=ptx"));
    assert_contains(run.status ? run.err : run.out, run.status ? "/usr/" : ", 104;");
    ck_assert_str_eq(SHELL(in_build("examples/example_memoize")).out, "frozen\n");
    KCACHE(0, "verify", "tools.kcache");
}

TEST(signed_bundle_and_remote_are_still_trusted)
{
    fixtures_copy(FORMAT_1_RELEASES);
    setenv("KCACHE_NVRTC", "none", true);
    setenv("KCACHE_TRUSTED_KEYS", "farm.pem", true);
    setenv("KCACHE_REMOTE", "signed-remote", true);
    ck_assert_str_eq(project_outcome(100), "remote");
    assert_contains(KCACHE(0, "remote", "ls").out, "4 entries");
    KCACHE(0, "import", "signed.kcache");
    assert_contains(KCACHE(0, "get", "@k-2", "-a", "80", "--emit", "ptx").out, ", 102;");
}

/* Stores the entry of `request` again, as release 1.1 would have, and with `log` as its log. */
static void earlier_entry_put(kcache_request request, const char *log)
{
    struct manual_client *manual = manual_submit(request);
    struct answer answer = manual_finish(manual);
    struct artifact artifact;
    struct error error;
    ck_assert(record_decode(&scratch, &artifact_schema, answer.artifact, &artifact, &error));
    artifact.revision = 1;
    artifact.log = log;
    struct packed_entry packed = {.key = answer.key,
                                  .manifest = answer.manifest,
                                  .artifact = record_encode(&scratch, &artifact_schema, &artifact),
                                  .lacks = STRIPPED_HEADERS};
    ck_assert(
        packed_entry_take_request(&scratch, &packed, manual->plan.submission.request, &error));
    manual_disconnect(manual);
    KCACHE(0, "clear", "--all");
    ck_assert_msg(connection_call(client_resolve(NULL, &error), ROUTE_SHARED, MESSAGE_PUT, &packed,
                                  &scratch, MESSAGE_REPORT, &(struct report){0}, &error),
                  "%s", error.text);
}

TEST(entry_of_release_1_1_is_compiled_again_only_if_it_may_be_wrong)
{
    const char *sound = "#include <math.h>\n#define VALUE sqrt(4.)\n" PROBE;
    earlier_entry_put((kcache_request){.source = sound}, "earlier");
    ck_assert_str_eq(kcache_artifact_log(COMPILE(HIT, .source = sound)), "earlier");

    const char *doubtful = "#include <math.h>\n#define VALUE pow(2.F, 2)\n" PROBE;
    earlier_entry_put((kcache_request){.source = doubtful}, "earlier");
    assert_contains(kcache_error_message(REFUSED(KCACHE_ERROR_NOT_CACHED, .source = doubtful,
                                                 .flags = KCACHE_CACHED_ONLY)),
                    "may have compiled pow wrongly");
    COMPILE(COMPILED, .source = doubtful);
    ck_assert_str_eq(kcache_artifact_log(COMPILE(HIT, .source = doubtful)), "");

    const char *wide = "#include <stdint.h>\n#define VALUE sizeof(int64_t)\n" PROBE;
    earlier_entry_put((kcache_request){.source = wide}, "earlier");
    COMPILE(COMPILED, .source = wide);
}

TEST_ROWS(upgraded_store_has_a_format_that_earlier_releases_leave_alone, FORMAT_1_RELEASES)
{
    fixtures_copy(row);
    store_adopt();
    ck_assert_int_eq(database_query("cache/store.db", "PRAGMA user_version"), 1);
    KCACHE(0, "verify");
    ck_assert_int_eq(store_query("PRAGMA user_version"), 2);
    ck_assert_int_eq(store_query("SELECT count(*) FROM sqlite_master WHERE name = 'leftovers'"), 0);
    ck_assert_int_eq(store_query("SELECT count(*) FROM labels"), FROZEN_ENTRIES);
}

/* Release 1.1 ranked the labels that `prewarm -o` had set below the daemon's seeds. */
TEST(upgrade_changes_the_code_of_no_label)
{
    fixtures_copy(1);
    store_adopt();
    ck_assert_int_eq(
        database_query("cache/store.db", FORMAT("UPDATE leftovers SET owner = %u", geteuid())),
        FROZEN_ENTRIES);
    file_write("new.cu", "#define VALUE 7\n" PROBE);
    file_write("new.yaml", "{archs: 80, kernels: [{source: new.cu, label: k-1}]}");
    KCACHE(0, "prewarm", "new.yaml", "-o", "new.kcache", "--set=dir=other");
    KCACHE(0, "stop", "--set=dir=other");

    daemon_start(WORDS("kcached", "--set=seeds=new.kcache"));
    assert_contains(KCACHE(0, "get", "@k-1", "-a", "80", "--emit=ptx").out, ", 7;");
    assert_contains(KCACHE(0, "get", "@k-2", "-a", "80", "--emit=ptx").out, ", 102;");
}
