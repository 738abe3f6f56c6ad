/* Tests `kcache prewarm`, from a prewarm manifest and from the cache. */
#include "client/client.h"
#include "lib/base/sanitizer.h"
#include "tests/support/farm.h"
#include "tests/support/manual_client.h"

#include <signal.h>
#include <stdlib.h>

#define PREWARM(status, ...) KCACHE(status, "prewarm", "project/m.yaml", __VA_ARGS__)

TEST(what_is_prewarmed_is_hit_by_source_and_by_label)
{
    project_write(100);
    ck_assert_uint_eq(outcomes_count(PREWARM(0, "--json").out, "compiled"), PROJECT_VARIANTS);
    ck_assert_str_eq(project_outcome(100), "hit");
    assert_contains(PREWARM(0, "-j", "1").out, "[6/6] hit");

    SHELL("rm -r project");
    kcache_artifact *artifacts[3];
    kcache_error *errors[3];
    ck_assert_int_eq(
        kcache_fetch_many(NULL, WORDS("k-3", "none", "k-2"), 3, "sm_86", artifacts, errors),
        KCACHE_ERROR_NOT_CACHED);
    assert_value(artifacts[0], 103);
    assert_value(artifacts[2], 102);
    assert_contains(
        call_expect(KCACHE_ERROR_NOT_CACHED, kcache_error_status(errors[1]), &errors[1]), "@none");
    for (size_t i = 0; i < COUNT_OF(artifacts); i++)
        kcache_artifact_free(artifacts[i]);

    KCACHE(0, "get", "@k-*", "-a", "90", "-o", "{label}.{arch}.ptx");
    assert_contains((const char *)file_read("k-2.sm_90.ptx").data, ", 102;");
    assert_contains(KCACHE(2, "get", "@k-1", "@k-2", "-a", "90", "-o", "one.ptx").err, "{label}");
}

TEST(failures_are_listed_at_the_end_and_leave_no_bundle)
{
    project_write(100);
    file_write("project/k.cu", "#include <v.h>\n#if N == 2\n#error two\n#endif\n" PROBE);
    struct process run = PREWARM(1, "-o", "out.kcache");
    assert_contains(run.out, "4 compiled, 0 cached already, 2 failed");
    assert_contains(run.err, "project/m.yaml:3: sm_90 k.cu N=2 @k-2: cannot compile");
    ck_assert_str_eq(SHELL("ls -A").out, "cache\nproject\n");
}

TEST(bundle_has_exactly_the_entries_and_labels_of_its_run)
{
    project_write(100);
    COMPILE(COMPILED, .source = "#define VALUE 7\n" PROBE, .label = "stranger");
    KCACHE(0, "compile", PROJECT_COMPILE, "--label", "private-name");
    PREWARM(0, "-o", "out.kcache", "--depfile", "out.d");
    assert_contains((const char *)file_read("out.d").data, "project/include/v.h");
    machine_switch("cache-b");
    ck_assert_int_eq(number_field(KCACHE_JSON("import", "out.kcache"), "added"), PROJECT_VARIANTS);
    assert_lacks(KCACHE(0, "ls").out, "private-name");
    assert_contains(PREWARM(2, "-o", "project/k.cu").err, "is not a bundle");
}

TEST(dry_run_compiles_nothing_and_says_what_is_cached)
{
    project_write(100);
    project_outcome(100);
    assert_contains(PREWARM(0, "--dry-run", "-o", "out.kcache").out,
                    "5 to compile, 1 cached already");
    ck_assert_int_eq(counted("compiles"), 1);
    ck_assert(!file_exists("out.kcache"));
    KCACHE(3, "get", "@k-1");
}

TEST(shards_cover_the_work_with_no_overlap)
{
    project_write(100);
    size_t compiled = 0;
    for (int shard = 0; shard < 4; shard++) {
        const char *out = PREWARM(0, "--json", "--shard", FORMAT("%d/4", shard)).out;
        ck_assert_uint_eq(outcomes_count(out, "hit"), 0);
        compiled += outcomes_count(out, "compiled");
    }
    ck_assert_uint_eq(compiled, PROJECT_VARIANTS);
    assert_contains(PREWARM(0, "--shard", "7/8", "-o", "empty.kcache").out, "wrote 0 entries");
    assert_contains(PREWARM(2, "--shard", "4/4").err, "from 0 to N-1");
}

TEST(interrupted_run_fills_every_worker_leaves_no_file_and_resumes)
{
    setenv("KCACHE_WORKERS", "3", true);
    project_write(100);
    file_write("project/k.cu", "#include <v.h>\n#if N > 1\n#include <slow.h>\n#endif\n" PROBE);
    file_write("project/include/slow.h", ENDLESS);
    struct process run =
        process_start(WORDS("kcache", "prewarm", "project/m.yaml", "-o", "out.kcache"));
    AWAIT(counted("compiles") == 2 &&
          json_array_size(json_object_get(status_now(), "workers")) == 3);
    kill(run.pid, SIGINT);
    ck_assert_int_eq(process_finish(run).status, 128 + SIGINT);
    AWAIT(number_field(status_now(), "compiling") == 0 &&
          text_equal(SHELL("ls -A").out, "cache\nproject\n"));

    file_write("project/include/slow.h", "");
    assert_contains(PREWARM(0, "-j", "2").out, "4 compiled, 2 cached already");
}

TEST(waiting_application_goes_ahead_of_prewarm_work)
{
    setenv("KCACHE_WORKERS", "1", true);
    file_write("v.h", "#define VALUE 5\n");
    struct manual_client *holder =
        manual_submit((kcache_request){.source = "#include \"v.h\"\n" PROBE});
    manual_hold_at(holder, "v.h");
    project_write(100);
    file_write("project/k.cu", ENDLESS);
    struct process run = process_start(WORDS("kcache", "prewarm", "project/m.yaml"));
    AWAIT(number_field(status_now(), "compiling") == 1 + PROJECT_VARIANTS);
    struct manual_client *application =
        manual_submit((kcache_request){.source = "#define VALUE 6\n" PROBE});
    AWAIT(number_field(status_now(), "compiling") == 2 + PROJECT_VARIANTS);
    manual_disconnect(holder);
    ck_assert_uint_eq(manual_finish(application).outcome, OUTCOME_COMPILED);
    kill(run.pid, SIGKILL);
    process_finish(run);
}

TEST(terminal_gets_a_progress_bar_with_the_time_left)
{
    project_write(100);
    file_write("project/k.cu", "#include <cuda_fp16.h>\n#include <v.h>\n" PROBE);
    const char *out =
        SHELL("TERM=xterm script -qec 'kcache prewarm -j1 project/m.yaml' /dev/null </dev/null")
            .out;
    assert_contains(out, "\r[#");
    assert_contains(out, " left");
    assert_lacks(out, "[1/6]");
    assert_lacks(PREWARM(0, "-j1").err, "\r");
}

TEST(labelled_entries_are_kept_past_the_size_limit_and_the_user_is_told)
{
    setenv("KCACHE_MAX_SIZE", "512K", true);
    COMPILE(COMPILED, .source = bulky_source(1, 60), .label = "oldest");
    for (int i = 2; i < 12; i++)
        COMPILE(COMPILED, .source = bulky_source(i, 60));
    ck_assert_int_gt(counted("evictions"), 0);
    ck_assert_str_eq(KCACHE(0, "stats").err, "");
    for (int i = 20; i < 30; i++)
        COMPILE(COMPILED, .source = bulky_source(i, 60), .label = FORMAT("l%d", i));
    ck_assert_int_eq(counted("entries"), 11);
    COMPILE(HIT, .source = bulky_source(1, 60));

    assert_contains(KCACHE(0, "stats").err, "labelled entries alone pass the limit");
    ck_assert(json_is_true(json_object_get(status_now(), "overfull")));
    file_write("k.cu", bulky_source(99, 1));
    assert_contains(KCACHE(0, "compile", "k.cu", "-a", "80").err,
                    "was not cached: added and labelled entries alone");
}

TEST(entries_are_rebuilt_for_another_gpu_from_what_was_stored)
{
    project_write(100);
    file_write("project/k.cu",
               "#include <cuda_fp16.h>\n#include <stdint.h>\n#include <v.h>\n" PROBE);
    KCACHE(0, "compile", "project/k.cu", "-Iproject/include", "-DN=1", "-a", "90", "--label", "k",
           "-o", "k.cubin");
    KCACHE(0, "add", "k.cubin", "-a", "90");
    SHELL("mv project gone");
    struct process run = KCACHE(0, "prewarm", "--from-cache", "-a", "80", "--json");
    ck_assert_uint_eq(outcomes_count(run.out, "compiled"), 1);
    assert_contains(run.err, "skipped sm_80 k.cubin: it was linked or taken in");
    assert_contains(KCACHE(0, "get", "@k", "-a", "80", "--emit", "ptx").out, ".target sm_80");
    SHELL("mv gone project");
    ck_assert_str_eq(project_outcome(100), "hit");
    file_write("project/include/v.h", "#define VALUE 201\n");
    ck_assert_str_eq(project_outcome(200), "compiled");
}

TEST(header_that_was_not_recorded_is_reported_and_never_guessed)
{
    file_write(
        "a.cu",
        "#if __CUDA_ARCH__ >= 900\n#include \"hopper.h\"\n#else\n#define VALUE 1\n#endif\n" PROBE);
    file_write("b.cu", "#if __CUDA_ARCH__ >= 900\n#if __has_include(\"hopper.h\")\n#define VALUE "
                       "902\n#endif\n#endif\n"
                       "#ifndef VALUE\n#define VALUE 1\n#endif\n" PROBE);
    file_write("hopper.h", "#define VALUE 901\n");
    KCACHE(0, "compile", "a.cu", "b.cu", "-a", "80");
    const char *err = KCACHE(1, "prewarm", "--from-cache", "-a", "90").err;
    assert_contains(err, "hopper.h");
    assert_contains(err, "a header that was not recorded");
    assert_value(COMPILE(COMPILED, .path = "b.cu", .arch = "sm_90"), 902);
}

#if !SANITIZED
TEST(run_under_exec_prewarms_other_gpus_for_its_own_nvrtc)
{
    if (getenv("KCACHE_TEST_TOOLKITS"))
        setenv("KCACHE_NVRTC", toolkit_at(2), true);
    struct error error;
    const char *library = client_toolchain(client_resolve(NULL, &error), &error)->library;
    if (getenv("KCACHE_TEST_TOOLKITS"))
        unsetenv("KCACHE_NVRTC");
    file_write("inc/v.h", "#define VALUE 5\n");
#define PROGRAM(arch)                                                                              \
    in_build("tests/caller"), library, "one", "k.cu", "#include <v.h>\n" PROBE, "-Iinc", arch
    KCACHE(0, "exec", "--tag", "job", PROGRAM("-arch=compute_90"));
    file_write("other.cu", "#define VALUE 1\n" PROBE);
    KCACHE(0, "compile", "other.cu", "-a", "90");
    ck_assert_uint_eq(
        outcomes_count(
            KCACHE(0, "prewarm", "--from-cache", "--tag", "job", "-a", "80", "--json").out,
            "compiled"),
        1);
    ck_assert_str_eq(summary_total(KCACHE(0, "exec", "--summary", PROGRAM("-arch=compute_80"))),
                     "1 0 0");
    ck_assert_uint_eq(json_array_size(json_lines(KCACHE(0, "ls", "--tag", "job", "--json").out)),
                      2);
}
#endif

TEST(rebuilt_label_follows_its_original_in_any_shard_unless_it_was_set_directly)
{
    for (int base = 100; base <= 200; base += 100) {
        project_write(base);
        PREWARM(0, "-a", "80");
        if (base == 100)
            COMPILE(COMPILED, .source = "#define VALUE 7\n" PROBE, .arch = "sm_90", .label = "k-3");
        for (int shard = 0; shard < 3; shard++)
            KCACHE(0, "prewarm", "--from-cache", "-a", "90", "--shard", FORMAT("%d/3", shard));
        for (int n = 1; n <= 3; n++)
            assert_contains(KCACHE(0, "get", FORMAT("@k-%d", n), "-a", "90", "--emit", "ptx").out,
                            FORMAT(", %d;", n < 3 ? base + n : 7));
    }
}
