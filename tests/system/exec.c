/* Tests `kcache exec` on a program that knows nothing of kcache. */
#include "client/client.h"
#include "tests/support/compile.h"

#include <signal.h>
#include <stdlib.h>

#define KERNEL "extern \"C\" __global__ void k(int *p) { *p = 1; }"
#define SINGLE(name, source, ...)                                                                  \
    in_build("tests/caller"), toolchain()->library, "one", name, source, __VA_ARGS__

static const struct toolchain *toolchain(void)
{
    struct error error;
    const struct toolchain *found = client_toolchain(client_resolve(NULL, &error), &error);
    ck_assert_msg(found, "%s", error.text);

    /* Lets NVRTC find its builtins library. Every framework arranges that before it opens NVRTC. */
    setenv(
        "LD_LIBRARY_PATH",
        FORMAT("%s:%s", path_folder(&scratch, found->library), path_folder(&scratch, found->path)),
        true);
    return found;
}

static void outputs_compare(const char *plain, const char *hooked)
{
    file_write("plain", plain);
    file_write("hooked", hooked);
    SHELL("diff -U 6 plain hooked | head -n 40 >&2; cmp -s plain hooked");
}

static const struct {
    int toolkit; /* An index into KCACHE_TEST_TOOLKITS from 1, or 0 for the installed toolkit. */
    bool linked, threaded;
} ways[] = {{0, false, false}, {0, true, false}, {0, false, true},
            {1, false, false}, {2, true, false}, {3, false, false}};

TEST_ROWS(hooked_program_prints_the_same_as_with_plain_nvrtc_cold_or_warm, COUNT_OF(ways))
{
    /* If the other releases are absent, their rows try more random seeds on the installed one. */
    if (ways[row].toolkit && getenv("KCACHE_TEST_TOOLKITS"))
        setenv("KCACHE_NVRTC", toolkit_at(ways[row].toolkit), true);
    const char *library = toolchain()->library;
    const char *caller = ways[row].linked ? "./linked" : in_build("tests/caller");
    if (ways[row].linked)
        SHELL(FORMAT("cc -D_GNU_SOURCE -DLINKED '%s' '%s' -pthread -ldl -o linked",
                     in_source("tests/support/caller.c"), library));
    unsetenv("KCACHE_NVRTC");
    setenv("CUDA_CACHE_DISABLE", "1", true);
    file_write("disk.h", "#warning disk\n");

    const char *seed = FORMAT("%d", 1000 * row);
    const char *threads = ways[row].threaded ? "threads" : NULL;
    const char *plain = process_expect(0, WORDS(caller, library, seed, "40", threads)).out;
    outputs_compare(plain, KCACHE(0, "exec", caller, library, seed, "40", threads).out);
    long long compiles = counted("compiles");
    long long hits = counted("hits");
    ck_assert_int_ge(compiles, 10);

    outputs_compare(plain, KCACHE(0, "exec", caller, library, seed, "40", threads).out);
    ck_assert_int_eq(counted("compiles"), compiles);
    ck_assert_int_ge(counted("hits"), hits + compiles);
}

TEST(intercepted_compile_is_an_ordinary_entry_and_its_miss_is_explained)
{
    file_write("v.h", "#define VALUE 1\n");
    const char *source = "#include \"v.h\"\n" PROBE;
    ck_assert_str_eq(summary_total(KCACHE(0, "exec", "--summary", "--tag", "run 1",
                                          SINGLE("k.cu", source, "-arch=sm_80"))),
                     "0 1 0");
    COMPILE(HIT, .path = "k.cu", .source = source, .flags = KCACHE_RAW);
    COMPILE(COMPILED, .source = KERNEL);
    ck_assert_str_eq(
        KCACHE(0, "get", text_field(KCACHE_JSON("ls", "--tag", "run 1"), "key"), "--emit", "source")
            .out,
        source);

    file_write("v.h", "#define VALUE 2\n");
    setenv("KCACHE_LOG", "stderr", true);
    assert_contains(KCACHE(0, "exec", SINGLE("k.cu", source, "-arch=sm_80")).err,
                    "[header: v.h changed]");
}

TEST(source_hits_from_another_temporary_folder_and_the_pch_option_is_dropped)
{
    setenv("TMPDIR", in_sandbox("temporary"), true);
    for (int warm = 0; warm < 2; warm++) {
        const char *name = in_sandbox(FORMAT("temporary/random%d/k.cu", warm));
        file_write(name, "#warning w\n" KERNEL);
        const char *out =
            KCACHE(0, "exec",
                   SINGLE(name, "#warning w\n" KERNEL, "-arch=sm_80", warm ? "--pch" : NULL))
                .out;
        assert_contains(out, FORMAT("%s(1): warning", name));
    }
    ck_assert_int_eq(counted("compiles"), 1);
    ck_assert_int_eq(counted("hits"), 1);
}

TEST_ROWS(moved_include_folder_hits_only_if_relocatable, 2)
{
    for (int moved = 0; moved < 2; moved++) {
        file_write(FORMAT("env%d/v.h", moved), "#define VALUE 1\n");
        KCACHE(
            0, "exec", row ? "--relocatable" : "--summary",
            SINGLE("k.cu", "#include <v.h>\n" PROBE, "-arch=sm_80", "-I", FORMAT("env%d", moved)));
    }
    ck_assert_int_eq(counted("hits"), row);
}

/* The parameters of NVRTC's private function are not published, so a library stands in for it. */
TEST_ROWS(private_compile_function_gets_its_arguments_and_is_counted, 2)
{
    file_write("private.c", "int nvrtcCreateProgram(void) { return 0; }\n"
                            "long __nvrtcCPEx(long a, long b, long c, long d, long e, long f,\n"
                            "    long g, long h) { return a + b + c + d + e + f + 100 * g - h; }");
    file_write("main.c", "#include <dlfcn.h>\n#include <stdio.h>\nlong __nvrtcCPEx();\n"
                         "int main(void) { long (*f)() = FUNCTION;\n"
                         "    printf(\"%ld\", f(1L, 2L, 3L, 4L, 5L, 6L, 7L, 8L)); }");
    SHELL("cc -shared -fPIC private.c -o libnvrtc.so");
    SHELL(row ? "cc main.c ./libnvrtc.so -DFUNCTION=__nvrtcCPEx"
              : "cc main.c -ldl '-DFUNCTION=dlsym(dlopen(\"./libnvrtc.so\", 1), \"__nvrtcCPEx\")'");
    setenv("KCACHE_CACHED_ONLY", "1", true);
    struct process run = KCACHE(0, "exec", "--summary", "./a.out");
    ck_assert_str_eq(run.out, "713");
    ck_assert_str_eq(summary_total(run), "0 0 1");
}

TEST(uncacheable_compile_goes_to_nvrtc_and_is_counted)
{
    ck_assert_str_eq(summary_total(KCACHE(0, "exec", "--summary",
                                          SINGLE("k.cu", KERNEL, "-arch=sm_80", "--time=t.csv"))),
                     "0 0 1");
    ck_assert(file_exists("t.csv"));
    KCACHE(0, "exec", SINGLE("k.cu", KERNEL, "--optix-ir"));
    file_write("huge.h", "");
    ck_assert_int_eq(truncate("huge.h", 65 << 20), 0);
    KCACHE(0, "exec",
           SINGLE("k.cu", "#if __has_include(\"huge.h\")\n#endif\n" KERNEL, "-arch=sm_80"));

    json_t *reasons = json_object_get(stats_now(), "bypass_reasons");
    ck_assert(number_field(reasons, "option") == 1 && number_field(reasons, "optix") == 1 &&
              number_field(reasons, "limit") == 1);
    ck_assert_int_eq(counted("entries"), 0);

    setenv("KCACHE_DIR", in_sandbox("t.csv/cache"), true);
    setenv("KCACHE_LOG", "stderr", true);
    assert_contains(KCACHE(0, "exec", SINGLE("k.cu", KERNEL, "-arch=sm_80")).err,
                    "bypassed k.cu - - [daemon: ");
}

TEST(unknown_nvrtc_function_gets_a_program_that_nvrtc_really_compiled)
{
    SHELL(FORMAT("cp '%s' libfuture.so; cp '%s' .; ln -s '%s' real.so",
                 in_build("tests/libfile_probe.so"), toolchain()->builtins, toolchain()->library));
    const char *caller = in_build("tests/caller");
    const char *plain =
        process_expect(0, WORDS(caller, "./libfuture.so", "one", "k.cu", KERNEL, "-arch=sm_80"))
            .out;
    assert_contains(plain, "future: ");
    ck_assert_str_eq(
        KCACHE(0, "exec", caller, "./libfuture.so", "one", "k.cu", KERNEL, "-arch=sm_80").out,
        plain);
    ck_assert_int_eq(counted("compiles"), 1);
    ck_assert_int_eq(number_field(json_object_get(stats_now(), "bypass_reasons"), "function"), 1);
}

TEST(cached_only_mode_makes_a_miss_or_a_bypass_an_error)
{
    KCACHE(0, "exec", SINGLE("k.cu", KERNEL, "-arch=sm_80"));
    setenv("KCACHE_CACHED_ONLY", "1", true);
    KCACHE(0, "exec", SINGLE("k.cu", KERNEL, "-arch=sm_80"));
    assert_contains(KCACHE(6, "exec", SINGLE("k.cu", KERNEL, "-arch=sm_86")).out,
                    "k.cu is not cached for sm_86");
    assert_contains(KCACHE(6, "exec", SINGLE("k.cu", KERNEL, "-arch=sm_80", "--time=t.csv")).out,
                    "'--time=t.csv' cannot be cached");
    ck_assert(!file_exists("t.csv"));
    assert_contains(
        KCACHE(6, "exec", "env", "KCACHE_MAX_SIZE=bogus", SINGLE("k.cu", KERNEL, "-arch=sm_86"))
            .out,
        "KCACHE_MAX_SIZE is 'bogus'");
}

TEST(empty_source_is_cached_like_any_other)
{
    const char *plain = process_expect(0, WORDS(SINGLE("k.cu", "", "-arch=sm_80"))).out;
    for (int warm = 0; warm < 2; warm++)
        ck_assert_str_eq(KCACHE(0, "exec", SINGLE("k.cu", "", "-arch=sm_80")).out, plain);
    ck_assert_int_eq(counted("hits"), 1);
}

TEST(hook_reaches_child_processes_and_a_shell_that_sets_the_printed_variables)
{
    const char *line = FORMAT("'%s' '%s' one k.cu '%s' -arch=sm_80", in_build("tests/caller"),
                              toolchain()->library, KERNEL);
    ck_assert_str_eq(summary_total(KCACHE(0, "exec", "--summary", "sh", "-c",
                                          FORMAT("%s; %s; true", line, line))),
                     "1 1 0");
    SHELL(FORMAT("set -a; eval \"$(kcache exec --env --tag \"it's \\$x\")\"; %s", line));
    ck_assert_int_eq(number_field(KCACHE_JSON("ls", "--tag", "it's $x"), "hits"), 2);
}

TEST(program_that_never_uses_nvrtc_behaves_as_before)
{
    file_write(
        "next.c",
        "#define _GNU_SOURCE\n#include <dlfcn.h>\n"
        "int getppid(void) { return ((int (*)(void))dlsym(RTLD_NEXT, \"getppid\"))() > 0; }\n");
    file_write("main.c", "#define _GNU_SOURCE\n#include <dlfcn.h>\nint getppid(void);\n"
                         "int main(void) { return getppid() + 2 * !dlsym(RTLD_DEFAULT, "
                         "\"nvrtcCreateProgram\") + 4 * !!dlerror(); }\n");
    SHELL("cc -shared -fPIC next.c -ldl -o libnext.so; cc main.c ./libnext.so -ldl -o main");
    process_expect(7, WORDS("./main"));
    KCACHE(7, "exec", "./main");
    ck_assert_str_eq(KCACHE(7, "exec", "--summary", "--", "./main", "--help").err,
                     "kcache: saw no compile\n");
    assert_contains(KCACHE(127, "exec", "./missing").err, "cannot run ./missing");
    ck_assert(!file_exists("cache"));
}

TEST_ROWS(signal_reaches_the_program, 2)
{
    const char *script = "trap 'kill -HUP $$' TERM; touch ready; while :; do sleep 0.01; done";
    struct process run =
        process_start(WORDS("kcache", "exec", row ? "--summary" : "--", "sh", "-c", script));
    AWAIT(file_exists("ready"));
    kill(run.pid, SIGTERM);
    run = process_finish(run);
    ck_assert_int_eq(run.status, 128 + SIGHUP);
    ck_assert_str_eq(run.err, row ? "kcache: saw no compile\n" : "");
}

TEST(summary_is_not_written_if_its_path_now_names_another_file)
{
    file_write("other", "");
    setenv("KCACHE_EXEC_SUMMARY", "1:other", true);
    KCACHE(0, "exec", SINGLE("k.cu", KERNEL, "-arch=sm_80"));
    ck_assert_int_eq(counted("compiles"), 1);
    ck_assert_uint_eq(file_read("other").size, 0);
}
