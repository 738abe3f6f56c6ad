/* Tests the kcache command: its help, output, errors and exit statuses. */
#include "lib/base/path.h"
#include "tests/support/compile.h"

#include <stdlib.h>

#define SAMPLE(name) in_source("kernels/" name)

static const char *const commands[] = {"compile", "link",   "add",  "exec",  "why",
                                       "ls",      "show",   "get",  "rm",    "clear",
                                       "stats",   "status", "stop", "doctor"};

TEST_ROWS(command_has_help_with_an_example, COUNT_OF(commands))
{
    assert_contains(KCACHE(0, commands[row], "--help").out,
                    FORMAT("Example:\n  kcache %s", commands[row]));
    assert_contains(KCACHE(0, "--help").out, FORMAT("\n  %s ", commands[row]));
    assert_contains(KCACHE(2, commands[row], "--nonsense").err, "unknown option --nonsense");
    ck_assert(!file_exists("cache"));
}

TEST(compile_reports_each_file_for_each_architecture)
{
    for (int warm = 0; warm < 2; warm++) {
        json_t *lines =
            json_lines(KCACHE(0, "compile", SAMPLE("saxpy.cu"), SAMPLE("vector.cu"), "-a", "8.0",
                              "-arch=SM_90A", "-a80", "--json", "-o", "{name}.{arch}.cubin")
                           .out);
        ck_assert_uint_eq(json_array_size(lines), 4);
        json_t *last = json_array_get(lines, 3);
        ck_assert_str_eq(text_field(last, "name"), "vector.cu");
        ck_assert_str_eq(text_field(last, "arch"), "sm_90a");
        ck_assert_str_eq(text_field(last, "outcome"), warm ? "hit" : "compiled");
        ck_assert_uint_eq(strlen(text_field(last, "key")), 32);
    }
    ck_assert(bytes_equal(file_read("saxpy.sm_80.cubin"),
                          cubin_of(COMPILE(HIT, .path = SAMPLE("saxpy.cu")))));
}

TEST(compile_goes_on_past_a_failure_and_exits_with_1)
{
    file_write("bad.cu", "oops");
    struct process run = KCACHE(1, "compile", "bad.cu", SAMPLE("saxpy.cu"), "-a", "80", "--json");
    json_t *lines = json_lines(run.out);
    ck_assert_str_eq(text_field(json_array_get(lines, 0), "outcome"), "failed");
    ck_assert_str_eq(text_field(json_array_get(lines, 1), "outcome"), "compiled");
    assert_contains(run.err, "bad.cu(1): error");
}

TEST(compile_emits_each_kind_of_code)
{
    assert_contains(
        SHELL(FORMAT("cat '%s' | kcache compile - -a 80 --emit ptx", SAMPLE("saxpy.cu"))).out,
        ".entry _Z5saxpy");
    KCACHE(0, "compile", SAMPLE("saxpy.cu"), "-a", "80", "-o", "out.ptx");
    assert_contains((const char *)file_read("out.ptx").data, ".target sm_80");
    ck_assert_uint_gt(
        KCACHE(0, "compile", SAMPLE("saxpy.cu"), "-a", "80", "--emit", "ltoir").out_size, 100);
    assert_contains(
        KCACHE(1, "compile", SAMPLE("saxpy.cu"), "-a", "compute_80", "--emit", "cubin").err,
        "has no cubin");
    assert_contains(KCACHE(1, "compile", SAMPLE("saxpy.cu"), "-a", "80", "-o", "no/where").err,
                    "cannot write no/where");
    assert_contains(KCACHE(1, "compile", SAMPLE("saxpy.cu"), "-a", "80", "-o", "/dev/full").err,
                    "No space");
}

TEST(usage_mistake_exits_with_2_and_loses_nothing)
{
    file_write("k.cu", PROBE);
    assert_contains(KCACHE(2, "compile").err, "needs FILE");
    assert_contains(KCACHE(2, "compile", "k.cu", "-a").err, "-a needs a value");
    assert_contains(KCACHE(2, "compile", "k.cu", "-a", "hopper").err,
                    "unknown architecture 'hopper'");
    assert_contains(KCACHE(2, "compile", "k.cu", "-a", "80", "-O3").err, "go after --");
    assert_contains(KCACHE(2, "compile", "k.cu", "-a", "80,90", "-o", "x").err, "{arch}");
    assert_contains(KCACHE(2, "compile", "k.cu", "-a", "80", "-o", "./k.cu").err,
                    "overwrite the source");
    assert_contains(KCACHE(2, "compile", "k.cu", "--emit", "elf").err, "--emit takes");
    assert_contains(KCACHE(2, "ls", "--sort", "colour").err, "--sort takes");
    assert_contains(KCACHE(2, "frobnicate").err, "no command 'frobnicate'");
    ck_assert_str_eq((const char *)file_read("k.cu").data, PROBE);
}

TEST(no_architecture_and_no_gpu_is_a_usage_error)
{
    setenv("CUDA_VISIBLE_DEVICES", "", true);
    assert_contains(KCACHE(2, "compile", SAMPLE("saxpy.cu")).err, "name an architecture with -a");
}

static const char *names_listed(const char *const *words)
{
    const char *names = "";
    size_t i;
    json_t *line;
    json_t *lines = json_lines(process_expect(0, words).out);
    json_array_foreach(lines, i, line) names =
        FORMAT("%s%s/%s ", names, text_field(line, "name"), text_field(line, "arch"));
    return names;
}
#define LISTED(...) names_listed(WORDS("kcache", "ls", "--json", __VA_ARGS__))

TEST(ls_filters_and_sorts)
{
    COMPILE(COMPILED, .path = SAMPLE("vector.cu"), .arch = "sm_90");
    COMPILE(COMPILED, .path = SAMPLE("matmul.cu"));
    COMPILE(COMPILED, .path = SAMPLE("saxpy.cu"));
    COMPILE(HIT, .path = SAMPLE("vector.cu"), .arch = "sm_90");
    ck_assert_str_eq(LISTED("--sort", "used"), "vector.cu/sm_90 saxpy.cu/sm_80 matmul.cu/sm_80 ");
    ck_assert_str_eq(LISTED("--sort", "name", "-r"),
                     "vector.cu/sm_90 saxpy.cu/sm_80 matmul.cu/sm_80 ");
    ck_assert_str_eq(LISTED("--sort", "bytes", "-a", "8.0"), "matmul.cu/sm_80 saxpy.cu/sm_80 ");
    ck_assert_str_eq(LISTED("--sort", "hits", "-n", "1"), "vector.cu/sm_90 ");
    ck_assert_str_eq(LISTED("--name", "s*.cu"), "saxpy.cu/sm_80 ");
    ck_assert_str_eq(LISTED("mul"), "matmul.cu/sm_80 ");
    ck_assert_str_eq(LISTED("' OR 1 --"), "");
    ck_assert_int_eq(number_field(KCACHE_JSON("ls", "vector"), "hits"), 1);
}

TEST(show_describes_kernels_options_toolchain_and_dependencies)
{
    KCACHE(0, "compile", SAMPLE("reduce.cu"), "-a", "90", "-k", "reduce<double>", "-DUNUSED=1");
    json_t *entry = KCACHE_JSON("show", SAMPLE("reduce.cu"));
    json_t *kernel = json_array_get(json_object_get(entry, "kernels"), 0);
    ck_assert_str_eq(text_field(kernel, "name"),
                     "void reduce<double>(double const*, double*, int)");
    ck_assert_int_eq(number_field(kernel, "shared_bytes"), 32 * sizeof(double));
    ck_assert_str_eq(text_field(json_array_get(json_object_get(entry, "dependencies"), 1), "path"),
                     "reduce.cuh");

    const char *text = KCACHE(0, "show", FORMAT("%.6s", text_field(entry, "key"))).out;
    const char *const parts[] = {
        "reduce<double>", "parameters 8, 8, 4 bytes", "registers", "stack", "-DUNUSED=1", "NVRTC 1",
        "reduce.cuh"};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        assert_contains(text, parts[i]);
}

TEST(show_says_unknown_for_figures_that_ptx_lacks)
{
    file_write("k.cu", "struct Big { double d[5]; }; namespace n { __constant__ int c[2]; }\n"
                       "__global__ void k(Big big, char c, int *out) { *out = n::c[c]; }\n");
    KCACHE(0, "compile", "k.cu", "-a", "compute_80");
    const char *text = KCACHE(0, "show", "k.cu").out;
    assert_contains(text, "k(Big, char, int*)\n");
    assert_contains(text, "parameters 40, 1, 8 bytes\n  registers  unknown");
    assert_contains(text, "variable     n::c\n");
}

TEST(get_writes_each_part)
{
    static const char source[] = "#warning careful\n#define VALUE 1\n" PROBE;
    file_write("k.cu", source);
    const kcache_artifact *artifact = COMPILE(COMPILED, .path = "k.cu");
    COMPILE(COMPILED, .path = "k.cu", .arch = "sm_90");
    const char *key = kcache_artifact_key(artifact);

    KCACHE(0, "get", key, "-o", "{name}-{arch}.bin");
    ck_assert(bytes_equal(file_read("k-sm_80.bin"), cubin_of(artifact)));
    ck_assert_str_eq(KCACHE(0, "get", "k.cu", "-a", "80", "--emit", "ptx").out,
                     kcache_artifact_ptx(artifact, NULL));
    assert_contains(KCACHE(0, "get", "k.cu", "--emit", "ptx").out, ".target sm_90");
    ck_assert_str_eq(KCACHE(0, "get", key, "--emit", "source").out, source);
    assert_contains(KCACHE(0, "get", key, "--emit", "log").out, "careful");
    assert_contains(KCACHE(2, "get", key, "--emit", "elf").err, "--emit takes");
    assert_contains(KCACHE(1, "get", key, "--emit", "ltoir").err, "-dlto");
    assert_contains(KCACHE(3, "get", "k.cu", "-a", "86").err, "no entry for 'k.cu' and sm_86");

    struct process sass = process_run(WORDS("kcache", "get", key, "--emit", "sass"));
    ck_assert(sass.status == 0 || (!path_search(&scratch, "nvdisasm") && !getenv("CI")));
    assert_contains(sass.status ? sass.err : sass.out, sass.status ? "needs nvdisasm" : "EXIT");
}

TEST(source_path_selects_the_entry_that_was_last_served_for_it)
{
    file_write("k.cu", "#include \"v.h\"\n" PROBE);
    for (int step = 0; step < 3; step++) {
        file_write("v.h", FORMAT("#define VALUE %d\n", 101 + step % 2));
        KCACHE(0, "compile", "k.cu", "-a", "80");
    }
    assert_contains(KCACHE(0, "get", "k.cu", "--emit", "ptx").out, ", 101;");
}

TEST(source_without_kernels_gets_a_warning)
{
    assert_contains(KCACHE(0, "compile", SAMPLE("reduce.cu"), "-a", "80").err,
                    "a template needs -k");
}

TEST(ambiguous_key_prefix_is_refused)
{
    const char *first[16] = {0};
    for (int i = 0;; i++) {
        const char *key = kcache_artifact_key(
            COMPILE(COMPILED, .source = PROBE, OPTIONS(FORMAT("-DVALUE=%d", i))));
        const char *digit = FORMAT("%.1s", key);
        if (first[strtol(digit, NULL, 16)]) {
            assert_contains(KCACHE(1, "rm", digit).err, "several keys start with");
            ck_assert_int_eq(counted("entries"), i + 1);
            return;
        }
        first[strtol(digit, NULL, 16)] = key;
    }
}

TEST(removed_entry_is_gone_from_memory_too)
{
    const char *key = kcache_artifact_key(COMPILE(COMPILED, .path = SAMPLE("saxpy.cu")));
    COMPILE(COMPILED, .path = SAMPLE("vector.cu"));
    assert_contains(KCACHE(3, "rm", key, "missing.cu").out, "removed");
    COMPILE(HIT, .path = SAMPLE("vector.cu"));
    COMPILE(COMPILED, .path = SAMPLE("saxpy.cu"));
    ck_assert_int_eq(number_field(json_only(KCACHE(0, "clear", "--all", "--json").out), "removed"),
                     2);
    COMPILE(COMPILED, .path = SAMPLE("vector.cu"));
}

TEST(status_and_stop_start_no_daemon)
{
    ck_assert(json_is_false(json_object_get(status_now(), "running")));
    assert_contains(KCACHE(0, "stop").out, "no daemon");
    ck_assert(!file_exists("cache"));

    COMPILE(COMPILED, .path = SAMPLE("saxpy.cu"));
    json_t *status = status_now();
    ck_assert_str_eq(text_field(status, "socket"), in_sandbox("cache/socket"));
    KCACHE(0, "stop");
    ck_assert(!file_exists("cache/socket"));
    AWAIT(process_is_gone((pid_t)number_field(status, "pid")));
}

TEST(control_characters_in_a_file_name_are_escaped)
{
    const char *name = "caf\xc3\xa9 \x1b[2J\"'\xff.cu";
    file_write(name, "#define VALUE 1\n" PROBE);
    setenv("KCACHE_LOG", "stderr", true);
    struct process run = KCACHE(0, "compile", name, "-a", "80");
    const char *const texts[] = {run.out, run.err, KCACHE(0, "ls").out,
                                 KCACHE(0, "show", name).out};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        assert_contains(texts[i], "caf\xc3\xa9 \\x1b[2J");
        assert_lacks(texts[i], "\x1b");
    }
    ck_assert_str_eq(text_field(KCACHE_JSON("show", name), "name"),
                     "caf\xc3\xa9 \x1b[2J\"'\\xff.cu");
}

TEST(bad_setting_is_named)
{
    setenv("KCACHE_MAX_SIZE", "lots", true);
    assert_contains(KCACHE(1, "stats").err, "KCACHE_MAX_SIZE is 'lots'");
    assert_contains(KCACHE(1, "doctor").out, "KCACHE_MAX_SIZE is 'lots'");
}

TEST(doctor_checks_everything_and_says_how_to_fix_each_fault)
{
    const char *report = KCACHE(0, "doctor").out;
    const char *const checks[] = {"nvrtc", "driver", "gpu", "socket", "store", "filesystem"};
    for (size_t i = 0; i < COUNT_OF(checks); i++)
        assert_contains(report, FORMAT(" %s ", checks[i]));
    assert_contains(report, "ok       compile");
    ck_assert_int_eq(counted("entries"), 0);

    file_write("file", "");
    setenv("KCACHE_DIR", "file/cache", true);
    setenv("KCACHE_NVRTC", "/nowhere", true);
    report = KCACHE(1, "doctor", "--json").out;
    ck_assert_uint_ge(json_array_size(json_lines(report)), 4);
    assert_contains(report, "set KCACHE_NVRTC");
    assert_contains(report, "set KCACHE_DIR");
}
