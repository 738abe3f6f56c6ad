/* Tests `kcache add`, which imports device code from the files that nvcc builds. */
#include "binary/container.h"
#include "binary/fatbin.h"
#include "binary/symbols.h"
#include "lib/base/path.h"
#include "tests/support/compile.h"

#include <stdlib.h>

#define EXAMPLE "example_kernel(int*)"

const char *tests_skip_reason(void)
{
    return path_search(&scratch, "nvcc") ? NULL : "nvcc is not on PATH";
}

static void nvcc(const char *arguments)
{
    file_write("e.cu", (const char *)file_read(in_source("examples/library/example.cu")).data);
    SHELL(FORMAT("nvcc %s", arguments));
}

static const char *const builds[] = {
    "-arch=sm_90 -ptx e.cu -o file",
    "-arch=sm_90 -cubin e.cu -o file",
    "-arch=sm_90a -fatbin -Xfatbin -compress-all e.cu -o file",
    "-arch=sm_90 -fatbin -Xfatbin -compress-all --compress-mode=speed e.cu -o file",
    "-arch=sm_90 -c --no-compress e.cu -o file",
    "-arch=sm_90 -dc e.cu -o file",
    "-arch=sm_90 -lib e.cu -o file",
    "--shared -Xcompiler -fPIC e.cu -o file",
    "-arch=sm_90 -rdc=true --shared -Xcompiler -fPIC e.cu -o file",
};

TEST_ROWS(kernel_is_found_in_each_kind_of_file, COUNT_OF(builds))
{
    nvcc(builds[row]);
    for (int warm = 0; warm < 2; warm++) {
        json_t *added = KCACHE_JSON("add", "file", "-a", "90");
        json_t *kernels = json_object_get(added, "kernels");
        ck_assert_str_eq(text_field(added, "outcome"), warm ? "hit" : "compiled");
        ck_assert_uint_eq(json_array_size(kernels), 1);
        ck_assert_str_eq(json_string_value(json_array_get(kernels, 0)), EXAMPLE);
    }
    SHELL("head -c $(($(wc -c < file) * 2 / 3)) file > cut");
    assert_contains(KCACHE(1, "add", "cut", "-a", "90").err,
                    "cannot take in cut for sm_90: it is cut short");
}

TEST(added_executable_is_never_run_and_its_modules_are_kept_apart)
{
    file_write("a.cu", "static __global__ void twin() {}\n__global__ void over(int *) {}\n"
                       "template <int> __global__ void same() {}\nvoid a() { twin<<<1, 1>>>(); "
                       "same<1><<<1, 1>>>(); }");
    file_write(
        "b.cu",
        "#include <stdio.h>\nstatic __global__ void twin() {}\n__global__ void over(float *) {}\n"
        "template <int> __global__ void same() {}\nstatic FILE *trace = fopen(\"ran\", \"w\");\n"
        "int main() { twin<<<1, 1>>>(); same<1><<<1, 1>>>(); return !trace; }");
    nvcc("-arch=sm_90 a.cu e.cu b.cu -o program");
    nvcc("-arch=sm_90 -cubin e.cu");
    setenv("KCACHE_NVRTC", "none", true);
    KCACHE(0, "add", "program", "-a", "90", "--label", "app");
    ck_assert(!file_exists("ran"));

    KCACHE(0, "get", "@app", "-k", "example_kernel", "-o", "got.cubin");
    ck_assert_str_eq(
        json_string_value(json_array_get(
            json_object_get(KCACHE_JSON("add", "got.cubin", "-a", "90"), "kernels"), 0)),
        EXAMPLE);
    assert_contains(KCACHE(0, "get", "program", "-k", "over(float*)", "--emit", "ptx").out,
                    "_Z4overPf");
    assert_contains(KCACHE(1, "get", "@app").err, "has 3 modules");
    assert_contains(KCACHE(1, "get", "@app", "-k", "over").err,
                    "\n  over(int*) @1\n  over(float*) @3");
    assert_contains(KCACHE(1, "get", "@app", "-k", "twin").err, "ambiguous");
    assert_contains(KCACHE(0, "get", "@app", "-k", "twin() @3", "--emit", "ptx").out, "_Z4overPf");
    KCACHE(0, "get", "@app", "-k", "same<1>");
}

TEST(best_code_is_chosen_and_a_file_with_none_lists_what_it_holds)
{
    nvcc("-fatbin e.cu -gencode arch=compute_80,code=sm_80 -gencode arch=compute_86,code=sm_86 "
         "-gencode arch=compute_90a,code=sm_90a");
    nvcc("-cubin -arch=sm_86 e.cu");
    KCACHE(0, "add", "e.fatbin", "-a", "89");
    KCACHE(0, "get", "e.fatbin", "-o", "got.cubin");
    struct bytes expected = file_read("e.cubin");
    ck_assert(bytes_equal(bytes_of(file_read("got.cubin").data, expected.size), expected));
    assert_contains(KCACHE(1, "add", "e.fatbin", "-a", "100").err, "only sm_80, sm_86, sm_90a");

    nvcc("-cubin -arch=sm_100a e.cu");
    assert_contains(KCACHE(1, "add", "e.cubin", "-a", "103").err, "only sm_100a");
}

TEST(module_that_is_left_out_or_unlinked_gets_a_note)
{
    nvcc(FORMAT("-gencode arch=compute_80,code=sm_80 -c '%s'", in_source("kernels/saxpy.cu")));
    nvcc("-arch=sm_90 -dc e.cu && ar rc two.a e.o saxpy.o");
    const char *notes = KCACHE(0, "add", "two.a", "-a", "90").err;
    assert_contains(notes, "left out modules that have code only for sm_80");
    assert_contains(notes, "relocatable");
    nvcc("--shared -Xcompiler -fPIC e.cu -o e.so");
    ck_assert_str_eq(KCACHE(0, "add", "e.so", "-a", "90").err, "");
}

TEST(file_of_the_wrong_kind_gets_a_clear_error)
{
    file_write("empty", "");
    file_write("picture", "\x89PNG\r\n");
    assert_contains(KCACHE(1, "add", "empty", "-a", "90").err, "it is not PTX, a cubin");
    assert_contains(KCACHE(1, "add", "picture", "-a", "90").err, "it is not PTX, a cubin");
    assert_contains(KCACHE(1, "add", "/bin/sh", "-a", "90").err, "holds no CUDA device code");
    assert_contains(KCACHE(1, "add", in_source("kernels/saxpy.cu"), "-a", "90").err,
                    "use `kcache compile`");
    assert_contains(KCACHE(1, "compile", "/bin/sh", "-a", "90").err, "use `kcache add`");
}

TEST(relocatable_object_and_archive_can_be_linked)
{
    nvcc(FORMAT("-arch=sm_80 -dc '%s' -o plugin.o && ar rc plugin.a plugin.o",
                in_source("examples/plugins/double.cu")));
    KCACHE(0, "link", "-a", "80", in_source("examples/plugins/apply.cu"), "plugin.o");
    KCACHE(0, "link", "-a", "90", in_source("examples/plugins/apply.cu"), "plugin.a");
}

TEST(readers_survive_damage_anywhere_in_an_object_file)
{
    nvcc("-arch=sm_90 -c e.cu");
    struct bytes file = file_read("e.o");
    uint64_t state = 1;
    int refused = 0;
    for (int i = 0; i < 3000; i++) {
        struct arena arena = {0};
        struct bytes copy = arena_copy(&arena, file);
        for (int j = 0; j < 8; j++)
            ((uint8_t *)copy.data)[random_below(&state, (unsigned)copy.size)] =
                (uint8_t)random_below(&state, 256);
        struct units units;
        struct error error;
        refused += !container_read(&arena, copy, &units, &error);
        LIST_EACH (unit, &units) {
            LIST_EACH (variant, unit) {
                struct image image = {0};
                if (variant->size < 1 << 20 && variant_unpack(&arena, variant, &image.cubin)) {
                    image.ptx = (const char *)image.cubin.data;
                    symbols_read(&arena, &image);
                }
            }
        }
        arena_release(&arena);
    }
    ck_assert(refused > 0 && refused < 3000);
}
