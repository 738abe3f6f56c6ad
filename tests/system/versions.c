/* Tests kcache with other releases of NVRTC. KCACHE_TEST_TOOLKITS lists their folders, separated by
 * colons. */
#include "tests/support/compile.h"
#include "tests/support/plain.h"

#include <stdlib.h>

#define TOOLKITS 4 /* The installed toolkit, and three more. */

const char *tests_skip_reason(void)
{
    bool wanted = getenv("KCACHE_TEST_TOOLKITS") || getenv("CI");
    return wanted ? NULL : "no other NVRTC releases; `scripts/test --all` fetches them";
}

static void toolkit_use(int index)
{
    if (index)
        setenv("KCACHE_NVRTC", toolkit_at(index), true);
}

TEST_ROWS(headers_are_tracked_and_the_cubin_matches_plain_nvrtc, TOOLKITS)
{
    toolkit_use(row);
    file_write("src/k.cu",
               "#include \"a.h\"\n#if __has_include(<b.h>)\n#include <b.h>\n#endif\n" PROBE);
    for (int raw = 0; raw < 2; raw++) {
        kcache_request request = request_complete(
            (kcache_request){.path = "src/k.cu", .flags = raw ? KCACHE_RAW : 0, OPTIONS("-Iinc")});
        unlink("inc/b.h");
        for (int step = 0; step < 3; step++) {
            file_write(step < 2 ? "src/a.h" : "inc/b.h",
                       FORMAT("#undef VALUE\n#define VALUE %d\n", 100 + step));
            struct bytes expected = plain_compile(&scratch, &request, false).cubin;
            ck_assert(bytes_equal(cubin_of(compile_expect(COMPILED, request)), expected));
            compile_expect(HIT, request);
        }
    }
    COMPILE(COMPILED, .path = "src/k.cu", OPTIONS("-G"));
    COMPILE(HIT, .path = "src/k.cu", OPTIONS("-G"));
}

TEST_ROWS(standard_headers_compile_cleanly, TOOLKITS)
{
    toolkit_use(row);
    bool has_headers = plain_toolkit_options(&scratch).count > 0;
    const char *source =
        FORMAT("extern \"C\" {\n#include \"standard.cuh\"\n}\n%s#include \"standard_uses.cuh\"\n",
               has_headers ? "#include \"libcudacxx.cuh\"\n#include <cuda_fp16.h>\n" : "");
    const kcache_artifact *artifact =
        COMPILE(COMPILED, .source = source, OPTIONS("-I", in_source("tests/sources")));
    ck_assert_str_eq(kcache_artifact_log(artifact), "");
}

static long long number_before(const char *log, const char *words)
{
    const char *end = strstr(log, words);
    ck_assert_msg(end, "'%s' is not in %s", words, log);
    while (end[-1] != ' ')
        end--;
    return strtoll(end, NULL, 10);
}

TEST_ROWS(show_agrees_with_ptxas, 2 * TOOLKITS)
{
    toolkit_use(row / 2);
    file_write("k.cu", "struct Big { char c[300]; };\n"
                       "__global__ void k(int *p, char c, Big big) {\n"
                       "    __shared__ int s[100]; int a[64];\n"
                       "    for (int i = 0; i < 64; i++) a[i] = p[i];\n"
                       "    s[*p] = a[c]; __syncthreads(); *p = s[c];\n}\n");
    const char *log =
        KCACHE(0, "compile", "k.cu", "-a", row % 2 ? "90" : "80", "--", "-Xptxas", "-v").err;
    json_t *kernel = json_array_get(json_object_get(KCACHE_JSON("show", "k.cu"), "kernels"), 0);
    ck_assert_int_eq(number_field(kernel, "registers"), number_before(log, " registers"));
    ck_assert_int_eq(number_field(kernel, "stack_bytes"), number_before(log, " bytes stack frame"));
    ck_assert_int_eq(number_field(kernel, "shared_bytes"), number_before(log, " bytes smem"));
    assert_contains(KCACHE(0, "show", "k.cu").out, "8, 1, 300 bytes");
}

TEST_ROWS(each_release_links_with_its_own_nvjitlink_or_says_that_it_has_none, TOOLKITS)
{
    toolkit_use(row);
    KCACHE(0, "compile", in_source("examples/plugins/double.cu"), "-a", "compute_80", "-o",
           "plugin.ptx", "--", "-rdc=true");
    struct process run = process_run(WORDS("kcache", "link", in_source("examples/plugins/apply.cu"),
                                           "plugin.ptx", "-a", "80", "--json"));
    if (run.status && row == TOOLKITS - 1)
        assert_contains(run.err, "there is no nvJitLink beside");
    else
        assert_contains(run.out, "\"kernels\": [\"apply(float*, int)\"]");
}

TEST(one_daemon_serves_every_release_at_once)
{
    file_write("k.cu", "#define VALUE (__CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__)\n" PROBE);
    for (int warm = 0; warm < 2; warm++) {
        struct process runs[TOOLKITS];
        for (int i = 1; i < TOOLKITS; i++)
            runs[i] = process_start(WORDS("env", FORMAT("KCACHE_NVRTC=%s", toolkit_at(i)), "kcache",
                                          "compile", "k.cu", "-a", "80", "--json", "-o",
                                          FORMAT("%d.ptx", i)));
        for (int i = 1; i < TOOLKITS; i++) {
            json_t *result = json_only(process_finish(runs[i]).out);
            ck_assert_str_eq(text_field(result, "outcome"), warm ? "hit" : "compiled");
            char *minor;
            const char *name =
                text_field(KCACHE_JSON("show", text_field(result, "key")), "toolchain");
            long major = strtol(name + strlen("NVRTC "), &minor, 10);
            assert_contains((const char *)file_read(FORMAT("%d.ptx", i)).data,
                            FORMAT(", %ld;", major * 100 + strtol(minor + 1, NULL, 10)));
        }
    }
}

TEST(entry_of_another_nvrtc_is_served_only_if_a_setting_allows_it)
{
    file_write("v.h", "#define VALUE 101\n");
    file_write("k.cu", "#include <cuda_fp16.h>\n#include \"v.h\"\n" PROBE);
    KCACHE(0, "compile", "k.cu", "-a", "80", "--set", FORMAT("nvrtc=%s", toolkit_at(2)),
           "--set=remote=r");
    KCACHE(0, "export", "--all", "b");
    KCACHE(0, "stop");
    KCACHE(0, "clear", "--all");
    assert_contains(KCACHE(0, "why", "k.cu", "-a", "80", "--set=remote=r").out,
                    "KCACHE_ANY_NVRTC=1");
    setenv("KCACHE_SEEDS", "b", true);
    assert_contains(KCACHE(0, "why", "k.cu", "-a", "80").out, "KCACHE_ANY_NVRTC=1");
    KCACHE(3, "compile", "k.cu", "-a", "80", "--cached-only");

    setenv("KCACHE_ANY_NVRTC", "1", true);
    ck_assert_str_eq(text_field(KCACHE_JSON("compile", "k.cu", "-a", "80"), "outcome"), "seed");
    file_write("v.h", "#define VALUE 102\n");
    assert_value(COMPILE(COMPILED, .path = "k.cu"), 102);
}
