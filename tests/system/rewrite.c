/* Tests the rewrite, which lets files written for nvcc compile, and lets a moved project hit. */
#include "client/client.h"
#include "tests/support/compile.h"
#include "tests/support/plain.h"

#include <stdlib.h>

#define KERNEL "\nextern \"C\" __global__ void k(float *out) "
#define BOM "\xef\xbb\xbf"

static const char *const nvcc_files[] = {
    "#include <cuda_fp16.h>\n#include <cuda_bf16.h>" KERNEL
    "{ *out = __half2float(__float2half(*out)) + __bfloat162float(__float2bfloat16(*out)); }",
    "#include <mma.h>\nusing namespace nvcuda::wmma;" KERNEL
    "{ fragment<accumulator, 16, 16, 16, float> c; fill_fragment(c, 0); store_matrix_sync(out, c, "
    "16, mem_row_major); }",
    "#include <stdint.h>\n#include <cooperative_groups.h>" KERNEL
    "{ cooperative_groups::this_thread_block().sync(); }",
    "#include <math.h>\n#include <curand_kernel.h>" KERNEL
    "{ curandStatePhilox4_32_10_t s; curand_init(1, 2, 3, &s); *out = curand_normal(&s); }",
    "#include <cub/cub.cuh>" KERNEL "{ *out = cub::BlockReduce<float, 64>().Sum(*out); }",
    "#include <thrust/tuple.h>\n#include <thrust/functional.h>" KERNEL
    "{ *out = thrust::get<0>(thrust::make_tuple(*out, 1)); }",
    "#include <cuda.h>\n#include \"cuda_runtime.h\"\n#include \"device_launch_parameters.h\"" KERNEL
    "{}",
    KERNEL "{ uint n = INT_MAX; *out = std::sqrt(*out) * M_PI + n + INFINITY; }",
    "#include <inttypes.h>\n#include <sys/types.h>\n#include <new>" KERNEL
    "{ new (out) float((__int128)*out * ssize_t(3)); printf(\"%\" PRIu64, uint64_t(1)); }",
    "constexpr int twice(int x) { return 2 * x; }" KERNEL "{ *out = twice(2); }",
    "typedef unsigned long uint64_t;\n#define INFINITY 1" KERNEL "{ *out = uint64_t(INFINITY); }",
};

TEST_ROWS(file_written_for_nvcc_compiles_as_it_is_and_then_hits, COUNT_OF(nvcc_files))
{
    ck_assert_str_eq(kcache_artifact_log(COMPILE(COMPILED, .source = nvcc_files[row])), "");
    COMPILE(HIT, .source = nvcc_files[row]);
}

static const char *const arrangements[] = {
    "#include \"standard.cuh\"\n",
    "extern \"C\" {\n#include \"standard.cuh\"\n}\n",
    "#include \"standard.cuh\"\n#include \"libcudacxx.cuh\"\n",
    "#include \"libcudacxx.cuh\"\n#include \"standard.cuh\"\n",
};

TEST_ROWS(standard_headers_work_in_extern_c_and_beside_libcudacxx, COUNT_OF(arrangements))
{
    const char *source = FORMAT("%s#include \"standard_uses.cuh\"\n", arrangements[row]);
    const kcache_artifact *artifact =
        COMPILE(COMPILED, .source = source, OPTIONS("-I", in_source("tests/sources")));
    ck_assert_str_eq(kcache_artifact_log(artifact), "");
}

TEST(standard_headers_work_in_each_dialect)
{
    const char *const dialects[] = {"-std=c++11", "-std=c++14", "-std=c++20"};
    for (size_t i = 0; i < COUNT_OF(dialects); i++)
        COMPILE(COMPILED, .path = in_source("tests/sources/standard.cuh"), OPTIONS(dialects[i]));
}

TEST(ndebug_in_the_source_turns_assert_off)
{
    const char *source =
        "#define NDEBUG\n#include <assert.h>\n__global__ void off(int n) { assert(n == 111); }\n"
        "#undef NDEBUG\n#include <cassert>\n__global__ void on(int n) { assert(n == 222); }\n";
    const char *ptx = kcache_artifact_ptx(COMPILE(COMPILED, .source = source), NULL);
    assert_contains(ptx, ", 222;");
    assert_lacks(ptx, ", 111;");
}

TEST(users_own_header_wins_over_kcaches_standard_header)
{
    file_write("inc/stdint.h", "#define VALUE 101\n");
    assert_value(COMPILE(COMPILED, .source = "#include <stdint.h>\n" PROBE, OPTIONS("-Iinc")), 101);
}

TEST(in_memory_header_with_a_standard_name_does_not_replace_kcaches_own)
{
    kcache_header header = {"math.h", "#define VALUE uint(M_PI + 98)\n"};
    assert_value(COMPILE(COMPILED, .source = "#include \"math.h\"\n" PROBE, .headers = &header,
                         .header_count = 1),
                 101);
}

TEST(header_with_the_same_name_as_the_source_is_not_mistaken_for_the_source)
{
    file_write("app/gemm.cu", "#include <gemm.cu>\n" PROBE);
    file_write("lib/gemm.cu", "#define VALUE 101\n");
    assert_value(COMPILE(COMPILED, .path = "app/gemm.cu", OPTIONS("-Ilib")), 101);
}

TEST(naming_the_toolkits_folder_changes_nothing)
{
    const char *source = "#include <cuda.h>" KERNEL "{ *out = sizeof(CUtensorMap); }";
    struct texts options = plain_toolkit_options(&scratch);
    COMPILE(COMPILED, .source = source, OPTIONS(options.items[options.count - 1]));
    COMPILE(HIT, .source = source);
}

TEST(byte_order_mark_changes_nothing_unless_the_request_is_raw)
{
    file_write("k.cu", "#include \"v.h\"\r\n" PROBE);
    file_write("v.h", "#define VALUE 101 // caf\xc3\xa9\r\n");
    COMPILE(COMPILED, .path = "k.cu");
    file_write("k.cu", BOM "#include \"v.h\"\r\n" PROBE);
    file_write("v.h", BOM "#define VALUE 101 // caf\xc3\xa9\r\n");
    COMPILE(HIT, .path = "k.cu");
    kcache_header header = {"v.h", BOM "#define VALUE 202\n"};
    assert_value(COMPILE(COMPILED, .path = "k.cu", .headers = &header, .header_count = 1), 202);
    REFUSED(KCACHE_ERROR_COMPILE, .path = "k.cu", .flags = KCACHE_RAW);

    file_write_bytes("v.h", bytes_of("\xff\xfe#\0d\0", 6));
    assert_contains(kcache_error_message(REFUSED(KCACHE_ERROR_INVALID, .path = "k.cu")),
                    "v.h is saved as UTF-16");
}

TEST(nvcc_flags_are_translated_or_dropped_with_a_note)
{
    file_write(
        "sys/v.h",
        "inline int value() { return 101; }\n#define VALUE [] __device__ { return value(); }()\n");
    file_write("k.cu", "#include <v.h>\n" PROBE);
    struct process run =
        KCACHE(0, "compile", "k.cu", "--emit", "ptx", "--", "-O0", "-g", "-Xcompiler", "-fPIC",
               "-isystem", "sys", "--expt-relaxed-constexpr", "--extended-lambda", "-std", "c++17",
               "-gencode", "arch=compute_86,code=sm_86");
    assert_contains(run.out, ".target sm_86");
    assert_contains(run.out, ", 101;");
    assert_contains(run.err, "dropped these flags, which do not affect device code: -g -fPIC\n");
    COMPILE(HIT, .path = "k.cu", .arch = "",
            OPTIONS("--expt-relaxed-constexpr", "--extended-lambda", "-std=c++17", "-Isys",
                    "-arch=86"));
    REFUSED(KCACHE_ERROR_INVALID, .path = "k.cu", .flags = KCACHE_RAW, OPTIONS("-O3"));
    REFUSED(KCACHE_ERROR_COMPILE, .source = "__global__ void k() { int unused; }",
            OPTIONS("-Werror", "all-warnings"));
}

static const char *const host_files[] = {
    "#include <stdio.h>\n__global__ void k() {}\nint main() { k<<<1, 1>>>(); }",
    "#include <iostream>\n__global__ void k() {}",
    "int counter;\n__global__ void k() {}",
    "__host__ void setup() {}",
};

TEST_ROWS(host_code_gets_a_hint_to_use_nvcc, COUNT_OF(host_files))
{
    assert_contains(kcache_error_message(REFUSED(KCACHE_ERROR_COMPILE, .source = host_files[row])),
                    "--compiler nvcc");
}

static const struct {
    const char *source, *option, *advice, *wrong;
} hints[] = {
    {"int f() { return 1; }", "", "pass --expt-relaxed-constexpr", "kcache link"},
    {"int counter;", "", "--compiler nvcc", "--expt-relaxed-constexpr"},
    {"__host__ void f() {}", "--expt-relaxed-constexpr", "--compiler nvcc", "pass --expt"},
    {"#include <string>", "", "--compiler nvcc", "--expt-relaxed-constexpr"},
    {"__global__ void c() {}\n__global__ void k() { c<<<1, 1>>>(); }", "", "kcache link", "nvcc"},
};

TEST_ROWS(hint_names_the_cause_and_no_other, COUNT_OF(hints))
{
    const char *message = kcache_error_message(
        REFUSED(KCACHE_ERROR_COMPILE, .source = hints[row].source, OPTIONS(hints[row].option)));
    assert_contains(message, hints[row].advice);
    assert_lacks(message, hints[row].wrong);
}

static void project_write(const char *folder)
{
    file_write(FORMAT("%s/src/k.cu", folder),
               "#include <cuda_fp16.h>\n#include <lib/check.h>\n"
               "__global__ void k(int n) { assert(n); check(n); }\n");
    file_write(FORMAT("%s/inc/lib/check.h", folder),
               "static __device__ __noinline__ void check(int n) { assert(n > 1); }\n");
}

#define PROJECT(folder, ...) .path = folder "/src/k.cu", OPTIONS("-I" folder "/inc", __VA_ARGS__)

TEST(moved_project_hits_unless_raw_or_with_debug_information)
{
    project_write("here");
    project_write("far away/there");
    COMPILE(COMPILED, PROJECT("here", "-w"));
    COMPILE(HIT, PROJECT("far away/there", "-w"));
    COMPILE(COMPILED, PROJECT("here", "-dlto"));
    COMPILE(HIT, PROJECT("far away/there", "-dlto"));
    COMPILE(COMPILED, PROJECT("here", "-lineinfo"));
    COMPILE(HIT, PROJECT("here", "-lineinfo"));
    assert_contains(
        kcache_artifact_ptx(COMPILE(COMPILED, PROJECT("far away/there", "-lineinfo")), NULL),
        "far away/there/inc/lib/check.h");
}

TEST(assert_names_a_file_that_a_person_can_find)
{
    project_write("here");
    struct bytes cubin = cubin_of(COMPILE(COMPILED, PROJECT("here", "-w")));
    ck_assert(memmem(cubin.data, cubin.size, "k.cu", sizeof "k.cu"));
    ck_assert(memmem(cubin.data, cubin.size, "/<include1>/lib/check.h",
                     sizeof "/<include1>/lib/check.h"));
}

TEST(moved_home_and_toolkit_hit_and_a_changed_toolkit_header_misses)
{
    project_write("here");
    KCACHE(0, "compile", "here/src/k.cu", "-Ihere/inc", "-a", "80");
    KCACHE(0, "stop");

    struct error error;
    const struct toolchain *toolchain = client_toolchain(client_resolve(NULL, &error), &error);
    SHELL(FORMAT("mkdir -p kit/lib kit/include home/.cache; mv cache home/.cache/kcache; cp '%s' "
                 "'%s' kit/lib;"
                 "cp -rs '%s'/* kit/include; cp --remove-destination '%s/cuda_fp16.h' kit/include",
                 toolchain->library, toolchain->builtins, toolchain->includes.items[0],
                 toolchain->includes.items[0]));
    unsetenv("KCACHE_DIR");
    unsetenv("XDG_CACHE_HOME");
    setenv("HOME", in_sandbox("home"), true);
    setenv("KCACHE_NVRTC", FORMAT("kit/lib/%s", text_base_name(toolchain->library)), true);
    assert_contains(KCACHE(0, "compile", "here/src/k.cu", "-Ihere/inc", "-a", "80").out, "hit");
    SHELL("echo >> kit/include/cuda_fp16.h");
    assert_contains(KCACHE(0, "why", "here/src/k.cu", "-Ihere/inc", "-a", "80").out,
                    "kit/include/cuda_fp16.h changed");
    KCACHE(0, "stop");
}
