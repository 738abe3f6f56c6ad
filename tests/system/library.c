/* Tests libkcache's API: output identical to NVRTC's, names, logs, batches, errors and limits. */
#include "proto/limits.h"
#include "tests/support/compile.h"
#include "tests/support/plain.h"

#include <stdlib.h>

static const char *const samples[] = {"vector.cu", "saxpy.cu",  "reduce.cu",
                                      "half.cu",   "matmul.cu", "block_sort.cu"};

TEST_ROWS(raw_sample_kernel_is_what_nvrtc_gives, COUNT_OF(samples))
{
    struct texts options = plain_toolkit_options(&scratch);
    kcache_request request = request_complete((kcache_request){
        .path = in_source(FORMAT("kernels/%s", samples[row])),
        .arch = "sm_90",
        .options = options.items,
        .option_count = options.count,
        .names = (const char *[]){"reduce<float>"},
        .name_count = text_equal(samples[row], "reduce.cu"),
        .flags = KCACHE_RAW,
    });
    struct plain_result plain = plain_compile(&scratch, &request, false);
    ck_assert_msg(plain.status == 0 && plain.cubin.size, "%s", plain.log);
    for (int warm = 0; warm < 2; warm++) {
        const kcache_artifact *artifact = compile_expect(warm ? HIT : COMPILED, request);
        ck_assert(text_equal(kcache_artifact_ptx(artifact, NULL), plain.ptx));
        ck_assert(bytes_equal(cubin_of(artifact), plain.cubin));
        ck_assert_str_eq(kcache_artifact_log(artifact), plain.log);
        ck_assert_ptr_nonnull(kcache_artifact_kernel(artifact, 0));
        KCACHE(0, "stop"); /* Makes the hit come from the disk. */
    }
}

TEST(name_expression_hits_with_its_lowered_name)
{
    for (int warm = 0; warm < 2; warm++) {
        const kcache_artifact *artifact =
            COMPILE(warm ? HIT : COMPILED, .path = in_source("kernels/reduce.cu"),
                    NAMES("reduce<float>", "reduce<int>"));
        ck_assert_str_eq(kcache_artifact_lowered_name(artifact, "reduce<float>"),
                         "_Z6reduceIfEvPKT_PS0_i");
        ck_assert_str_eq(kcache_artifact_lowered_name(artifact, "reduce<int>"),
                         "_Z6reduceIiEvPKT_PS0_i");
        ck_assert_ptr_null(kcache_artifact_lowered_name(artifact, "reduce"));
    }
}

TEST(warning_is_replayed_on_a_hit_with_the_paths_of_that_request)
{
    for (int moved = 0; moved < 2; moved++) {
        const char *project = moved ? "there" : "here";
        file_write(FORMAT("%s/k.cu", project), "#include <w.h>\n#warning mind this\n" PROBE);
        file_write(FORMAT("%s/inc/w.h", project), "#warning and this\n#define VALUE 1\n");
        const char *log =
            kcache_artifact_log(COMPILE(moved ? HIT : COMPILED, .path = FORMAT("%s/k.cu", project),
                                        OPTIONS(FORMAT("-I%s/inc", project))));
        assert_contains(log, FORMAT("%s/k.cu(2): warning", project));
        assert_contains(log, FORMAT("%s/inc/w.h(1): warning", project));
    }
}

TEST(compile_error_has_the_users_paths_and_is_not_stored)
{
    file_write("src/k.cu", "#include \"near.h\"\n" PROBE);
    file_write("src/near.h", "#include <far.h>\nint int a;\n");
    file_write("inc/far.h", "oops;\n");
    kcache_request request =
        request_complete((kcache_request){.path = "src/k.cu", OPTIONS("-Iinc")});
    for (int again = 0; again < 2; again++) {
        const kcache_error *error = compile_refused(KCACHE_ERROR_COMPILE, request);
        ck_assert_str_eq(kcache_error_log(error), plain_compile(&scratch, &request, false).log);
        assert_contains(kcache_error_message(error), "inc/far.h(1): error");
    }
    ck_assert_int_eq(counted("entries"), 0);
    ck_assert_int_eq(counted("failures"), 2);
}

TEST(batch_gives_each_request_its_own_artifact_or_error)
{
    COMPILE(COMPILED, .source = PROBE, OPTIONS("-DVALUE=100"));
    kcache_request requests[] = {
        request_complete((kcache_request){.source = PROBE, OPTIONS("-DVALUE=100")}),
        request_complete((kcache_request){.source = PROBE, OPTIONS("-DVALUE=101")}),
        request_complete((kcache_request){.source = PROBE}),
        request_complete((kcache_request){.path = "missing.cu"}),
        request_complete((kcache_request){.source = PROBE, OPTIONS("-DVALUE=101")}),
    };
    kcache_artifact *artifacts[COUNT_OF(requests)];
    kcache_error *errors[COUNT_OF(requests)];
    ck_assert_int_eq(kcache_compile_many(NULL, requests, COUNT_OF(requests), artifacts, errors),
                     KCACHE_ERROR_COMPILE);
    ck_assert_int_eq(kcache_artifact_outcome(artifacts[0]), HIT);
    assert_value(artifacts[1], 101);
    assert_value(artifacts[4], 101);
    ck_assert_int_eq(kcache_error_status(errors[3]), KCACHE_ERROR_NOT_FOUND);
    ck_assert_int_eq(counted("compiles"), 2);
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        ck_assert(!artifacts[i] != !errors[i]);
        kcache_artifact_free(artifacts[i]);
        kcache_error_free(errors[i]);
    }
}

TEST(batch_larger_than_the_sockets_buffers_does_not_deadlock)
{
    enum {
        COUNT = 3000
    };
    kcache_request *requests = arena_new(&scratch, COUNT, sizeof *requests);
    kcache_artifact **artifacts = arena_new(&scratch, COUNT, sizeof(void *));
    const char *source = FORMAT("%2000s#define VALUE 7\n" PROBE, "");
    for (size_t i = 0; i < COUNT; i++)
        requests[i] = request_complete((kcache_request){.source = source});
    ck_assert_int_eq(kcache_compile_many(NULL, requests, COUNT, artifacts, NULL), KCACHE_OK);
    for (size_t i = 0; i < COUNT; i++)
        kcache_artifact_free(artifacts[i]);
    ck_assert_int_eq(counted("compiles"), 1);
}

static const struct {
    kcache_request request;
    kcache_status status;
    const char *cause, *remedy;
} mistakes[] = {
    {{.path = "missing.cu"}, KCACHE_ERROR_NOT_FOUND, "missing.cu: no such file", "check the path"},
    {{.path = "."}, KCACHE_ERROR_IO, "cannot read .", "directory"},
    {{.path = "/dev/zero"}, KCACHE_ERROR_LIMIT, "/dev/zero", "64 MiB"},
    {{.source = "\xef\xbb\xbf \r\n"}, KCACHE_ERROR_INVALID, "is empty", "__global__"},
    {{.source = "\xff\xfek"}, KCACHE_ERROR_INVALID, "UTF-16", "save it as UTF-8"},
    {{.arch = "sm_80"}, KCACHE_ERROR_INVALID, "no source", "set its path"},
    {{.source = "int x;", .arch = "volta"}, KCACHE_ERROR_INVALID, "'volta'", "write it as sm_90"},
    {{.source = "int x;", .arch = "sm_91"},
     KCACHE_ERROR_INVALID,
     "architecture sm_91",
     "sm_89 sm_90"},
    {{.source = "int x;", OPTIONS("--bogus")}, KCACHE_ERROR_INVALID, "--bogus", "leave it out"},
    {{.source = "int x;", OPTIONS("--std=c++98")}, KCACHE_ERROR_INVALID, "--std", "correct it"},
    {{.source = "int x;", OPTIONS("-arch=sm_90")},
     KCACHE_ERROR_INVALID,
     "both sm_80 and sm_90",
     "name one"},
    {{.source = "int x;", .flags = KCACHE_RAW, OPTIONS("-arch", "sm_90")},
     KCACHE_ERROR_INVALID,
     "both",
     "name one"},
    {{.source = "int x;", .headers = (kcache_header[]){{"a", ""}, {"a", "b"}}, .header_count = 2},
     KCACHE_ERROR_INVALID,
     "one name",
     "rename it"},
    {{.source = "int x;", .option_count = 4097}, KCACHE_ERROR_LIMIT, "4097 options", "4096"},
    {{.source = "int x;", .name_count = 65537}, KCACHE_ERROR_LIMIT, "name expressions", "65536"},
    {{.source = "int x;", .header_count = 20001}, KCACHE_ERROR_LIMIT, "headers", "20000"},
    {{.source = "int x;", .option_count = 1}, KCACHE_ERROR_INVALID, "options", "NULL"},
    {{.source = "int x;", .flags = 1 << 20}, KCACHE_ERROR_INVALID, "flags", "unknown"},
};

TEST_ROWS(error_for_a_bad_request_names_the_cause_and_the_fix, COUNT_OF(mistakes))
{
    const char *message =
        kcache_error_message(compile_refused(mistakes[row].status, mistakes[row].request));
    assert_contains(message, mistakes[row].cause);
    assert_contains(message, mistakes[row].remedy);
}

TEST(header_past_the_limit_is_refused_unread)
{
    file_write("huge.h", "");
    ck_assert_int_eq(truncate("huge.h", (off_t)LIMIT_FILE_BYTES + 1), 0);
    assert_contains(
        kcache_error_message(REFUSED(KCACHE_ERROR_LIMIT, .source = "#include \"huge.h\"\n")),
        "huge.h is larger than the limit of 64 MiB");
}

TEST(error_for_a_missing_nvrtc_names_the_path_and_the_fix)
{
    setenv("KCACHE_NVRTC", "/nowhere", true);
    assert_contains(kcache_error_message(REFUSED(KCACHE_ERROR_TOOLCHAIN, .source = PROBE)),
                    "there is no NVRTC at /nowhere: set KCACHE_NVRTC");
}

TEST(option_that_touches_a_file_compiles_privately_and_uncached)
{
    for (int again = 0; again < 2; again++) {
        unlink("time.csv");
        file_write("v.h", FORMAT("#include <stdint.h>\n#define VALUE uint8_t(%d)\n", 101 + again));
        assert_value(
            COMPILE(COMPILED, .source = "#include \"v.h\"\n" PROBE, OPTIONS("--time=time.csv")),
            101 + again);
        ck_assert(file_exists("time.csv"));
    }
    ck_assert_int_eq(counted("entries"), 0);
}

TEST(struct_from_an_older_or_a_newer_header_is_understood)
{
    struct {
        kcache_request request;
        uint64_t future;
    } newer = {{.size = sizeof newer, .source = "#define VALUE 1\n" PROBE, .arch = "sm_80"}};
    kcache_artifact *artifact;
    kcache_error *error;
    ck_assert_int_eq(kcache_compile(NULL, &newer.request, &artifact, NULL), KCACHE_OK);
    kcache_artifact_free(artifact);

    newer.future = 1;
    assert_contains(call_expect(KCACHE_ERROR_INVALID,
                                kcache_compile(NULL, &newer.request, &artifact, &error), &error),
                    "upgrade the library");

    newer.request.size = offsetof(kcache_request, options);
    newer.request.option_count = 99;
    ck_assert_int_eq(kcache_compile(NULL, &newer.request, &artifact, NULL), KCACHE_OK);
    kcache_artifact_free(artifact);

    newer.request.size = 0;
    assert_contains(call_expect(KCACHE_ERROR_INVALID,
                                kcache_compile(NULL, &newer.request, &artifact, &error), &error),
                    "set it to sizeof(kcache_request)");
}

TEST(hit_never_loads_nvrtc)
{
    setenv("KCACHE_PUBLISH", "0", true);
    COMPILE(COMPILED, .source = PROBE, OPTIONS("-DVALUE=1"));
    KCACHE(0, "stop");
    COMPILE(HIT, .source = PROBE, OPTIONS("-DVALUE=1"));
    json_t *status = status_now();
    ck_assert_uint_eq(json_array_size(json_object_get(status, "workers")), 0);
    assert_lacks((const char *)file_read("/proc/self/maps").data, "libnvrtc");
    assert_lacks(
        (const char *)file_read(FORMAT("/proc/%lld/maps", number_field(status, "pid"))).data,
        "libnvrtc");
}

static int cancel_when_compiling(void *context)
{
    (void)context;
    return number_field(status_now(), "compiling") > 0;
}

TEST(cancelled_call_returns_and_its_compile_is_stopped)
{
    kcache_client *client;
    kcache_client_options options = {.size = sizeof options, .cancelled = cancel_when_compiling};
    ck_assert_int_eq(kcache_client_new(&options, &client, NULL), KCACHE_OK);
    kcache_request request = request_complete((kcache_request){.source = ENDLESS});
    kcache_artifact *artifact;
    ck_assert_int_eq(kcache_compile(client, &request, &artifact, NULL), KCACHE_ERROR_CANCELLED);
    AWAIT(json_array_size(json_object_get(status_now(), "workers")) == 0);
    kcache_client_free(client);
}
