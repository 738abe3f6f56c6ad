/* Tests loading and launching against the fake driver. tests/gpu does the same on a real GPU. */
#include "proto/entry.h"
#include "tests/support/compile.h"
#include "tests/support/fake_driver.h"

#include <dlfcn.h>
#include <stdlib.h>

#define SOURCE                                                                                     \
    "namespace n { __device__ int counter; __global__ void k(float *out, int n, double scale) {} " \
    "}"
#define SHAPE(...) (&(kcache_launch_options){.size = sizeof(kcache_launch_options), __VA_ARGS__})
#define EXPECT(status, call) call_expect(status, call, &error)

static kcache_error *error;
static kcache_module *module;
static void *arguments[] = {&error, &error, &error};

static struct fake_driver *gpus_fake(const char *list)
{
    setenv("FAKE_GPUS", list, true);
    setenv("LD_LIBRARY_PATH", in_build("tests/fake"), true);
    void *library = dlopen(in_build("tests/fake/libcuda.so.1"), RTLD_NOW);
    ck_assert_ptr_nonnull(library);
    return dlsym(library, "fake_driver");
}

static kcache_kernel *kernel_for(const char *arch)
{
    kcache_kernel *kernel;
    const kcache_artifact *artifact = compile_any((kcache_request){.source = SOURCE, .arch = arch});
    EXPECT(KCACHE_OK, kcache_module_load(artifact, &module, &error));
    EXPECT(KCACHE_OK, kcache_module_kernel(module, "k", &kernel, &error));
    return kernel;
}

static const char *launch(kcache_status status, kcache_kernel *kernel,
                          const kcache_launch_options *shape)
{
    return EXPECT(status, kcache_launch(kernel, shape, arguments, &error));
}

TEST(compile_for_the_native_gpu_makes_no_cuda_state)
{
    struct fake_driver *driver = gpus_fake("86,90");
    ck_assert_str_eq(kcache_artifact_arch(COMPILE(COMPILED, .source = SOURCE, .arch = "")),
                     "sm_86");
    COMPILE(HIT, .source = SOURCE, .arch = "Native");
    COMPILE(HIT, .source = SOURCE, .arch = "sm_86");
    ck_assert(!driver->initialised);
}

TEST(native_is_the_gpu_of_the_current_context)
{
    struct fake_driver *driver = gpus_fake("80,90");
    kernel_for("sm_80");
    driver->use(1);
    ck_assert_str_eq(kcache_artifact_arch(COMPILE(COMPILED, .source = SOURCE, .arch = "native")),
                     "sm_90");
}

TEST(command_compiles_for_each_kind_of_gpu_present)
{
    gpus_fake("90,80,90");
    file_write("k.cu", SOURCE);
    json_t *lines = json_lines(KCACHE(0, "compile", "k.cu", "--json").out);
    ck_assert_uint_eq(json_array_size(lines), 2);
    ck_assert_str_eq(text_field(json_array_get(lines, 1), "arch"), "sm_80");
    assert_contains(KCACHE(0, "doctor").out, "Fake GPU 1, sm_80");
}

TEST(gpu_newer_than_nvrtc_gets_ptx_and_then_hits)
{
    struct fake_driver *driver = gpus_fake("990");
    const char *arch = kcache_artifact_arch(COMPILE(COMPILED, .source = SOURCE, .arch = "native"));
    ck_assert(text_after(arch, "compute_"));
    KCACHE(0, "stop");
    COMPILE(HIT, .source = SOURCE, .arch = "native");
    launch(KCACHE_OK, kernel_for("native"), SHAPE(.grid = {1}, .block = {1}));
    ck_assert(driver->launch.from_ptx);
    REFUSED(KCACHE_ERROR_INVALID, .source = SOURCE, .arch = "sm_990");
}

TEST(kernel_runs_in_the_current_context_or_else_the_primary_one)
{
    struct fake_driver *driver = gpus_fake("80,86,90,75");
    kcache_kernel *kernel = kernel_for("sm_80");
    ck_assert_int_eq(driver->primary_retains, 1);
    for (int device = 2; device >= 0; device--) {
        driver->use(device);
        launch(KCACHE_OK, kernel, SHAPE(.grid = {1}, .block = {1}));
        ck_assert_int_eq(driver->launch.device, device);
        ck_assert_int_eq(driver->launch.from_ptx, device == 2);
        ck_assert_str_eq(driver->launch.kernel, "_ZN1n1kEPfid");
    }
    driver->use(3);
    assert_contains(launch(KCACHE_ERROR_DRIVER, kernel, SHAPE(.grid = {1}, .block = {1})),
                    "compiled for sm_80, which GPU 3 (sm_75) cannot run");
    ck_assert_int_eq(driver->primary_retains, 1);
    kcache_module_free(module);
    ck_assert_int_eq(driver->modules, 0);
    ck_assert_int_eq(driver->primary_retains, 1);
}

TEST_ROWS(destroyed_context_is_never_used_for_a_launch_or_an_unload, 2)
{
    struct fake_driver *driver = gpus_fake("90");
    kcache_kernel *kernel = kernel_for("sm_90");
    struct CUmod_st *gone[2];
    for (size_t i = 0; i < COUNT_OF(gone); i++) {
        (row ? driver->create : driver->use)(0);
        launch(KCACHE_OK, kernel, SHAPE(.grid = {1}, .block = {1}, .shared_bytes = 100 << 10));
        EXPECT(KCACHE_OK, kcache_module_handle(module, &gone[i], &error));
        driver->destroy();
    }
    ck_assert_int_eq(driver->libraries, row);
    driver->use(0);
    kcache_module_free(module);
    ck_assert_int_eq(driver->libraries, 0);
    ck_assert_int_eq(driver->modules, row ? 0 : 2);
    for (size_t i = 0; !row && i < COUNT_OF(gone); i++)
        free(gone[i]);
}

TEST(code_with_the_a_suffix_runs_on_no_later_gpu)
{
    gpus_fake("100");
    const kcache_artifact *artifact = COMPILE(COMPILED, .source = SOURCE, .arch = "sm_90a");
    assert_contains(EXPECT(KCACHE_ERROR_DRIVER, kcache_module_load(artifact, &module, &error)),
                    "compile it for sm_100");
}

TEST(old_driver_gets_the_cubin_or_else_an_error_with_both_versions)
{
    gpus_fake("90");
    setenv("FAKE_OLD_DRIVER", "1", true);
    launch(KCACHE_OK, kernel_for("sm_90"), SHAPE(.grid = {1}, .block = {1}));
    kcache_module_free(module);
    const kcache_artifact *artifact = COMPILE(COMPILED, .source = SOURCE, .arch = "compute_90");
    const char *message =
        EXPECT(KCACHE_ERROR_DRIVER, kcache_module_load(artifact, &module, &error));
    assert_contains(message, "from NVRTC 1");
    assert_contains(message, "the driver knows only CUDA 12.2");
}

TEST(opt_in_is_made_when_static_and_dynamic_shared_memory_pass_48_kib)
{
    struct fake_driver *driver = gpus_fake("90,90");
    kcache_kernel *kernel = kernel_for("sm_90");
    const unsigned sizes[] = {48 << 10, 200 << 10, 100 << 10, 200 << 10};
    for (size_t i = 0; i < 2 * COUNT_OF(sizes); i++) {
        driver->use((int)(i / COUNT_OF(sizes)));
        launch(KCACHE_OK, kernel,
               SHAPE(.grid = {1}, .block = {1}, .shared_bytes = sizes[i % COUNT_OF(sizes)]));
    }
    assert_contains(launch(KCACHE_ERROR_INVALID, kernel,
                           SHAPE(.grid = {1}, .block = {1}, .shared_bytes = 227 << 10)),
                    "more than this GPU's 232448");
}

TEST(stream_clusters_and_flags_reach_the_driver)
{
    struct fake_driver *driver = gpus_fake("90");
    struct CUstream_st *stream = (struct CUstream_st *)&error;
    launch(KCACHE_OK, kernel_for("sm_90"),
           SHAPE(.grid = {32, 2}, .block = {64}, .cluster = {16}, .stream = stream,
                 .flags = KCACHE_LAUNCH_COOPERATIVE | KCACHE_LAUNCH_DEPENDENT));
    const struct cu_launch *config = &driver->launch.config;
    const struct cu_launch_attribute *attributes = driver->launch.attributes;
    ck_assert(config->stream == stream && config->grid[1] == 2 && config->grid[2] == 1);
    ck_assert_uint_eq(config->attribute_count, 3);
    ck_assert(attributes[0].as.values[0] == 16 && attributes[0].as.values[2] == 1);
    ck_assert(attributes[1].id == CU_LAUNCH_COOPERATIVE && attributes[2].id == CU_LAUNCH_DEPENDENT);
}

TEST(checked_launch_names_the_argument_that_differs)
{
    gpus_fake("90");
    kcache_kernel *kernel = kernel_for("sm_90");
    const kcache_launch_options *shape = SHAPE(.grid = {1}, .block = {1});
    EXPECT(KCACHE_OK,
           kcache_launch_checked(kernel, shape, arguments, (size_t[]){8, 4, 8}, 3, &error));
    ck_assert_str_eq(
        EXPECT(KCACHE_ERROR_INVALID,
               kcache_launch_checked(kernel, shape, arguments, (size_t[]){8, 4, 4}, 3, &error)),
        "argument 3 of n::k(float*, int, double) is 4 bytes, but that parameter takes 8");
    assert_contains(
        EXPECT(KCACHE_ERROR_INVALID,
               kcache_launch_checked(kernel, shape, arguments, (size_t[]){8, 4}, 2, &error)),
        "takes 3 arguments, and was given 2");
}

TEST(parameter_types_come_from_the_name_or_else_from_the_ptx)
{
    gpus_fake("90");
    const char *source = "#include <cuda_fp16.h>\ntemplate <class, int> struct S { int a, b; };\n"
                         "#define ALL (const float *p, S<int *, 2> s, unsigned char u, long i, "
                         "__half h, bool b, double d)\n"
                         "__global__ void named ALL {}\nextern \"C\" __global__ void plain ALL {}";
    EXPECT(KCACHE_OK, kcache_module_load(COMPILE(COMPILED, .source = source), &module, &error));
    const struct pair kernels[] = {{"named", "p?uifbf"}, {"plain", "n?nn?nf"}};
    for (size_t i = 0; i < COUNT_OF(kernels); i++) {
        kcache_kernel *kernel;
        char types[9] = "";
        EXPECT(KCACHE_OK, kcache_module_kernel(module, kernels[i].name, &kernel, &error));
        for (size_t j = 0; j < 8; j++)
            types[j] = (char)kcache_kernel_parameter(kernel, j, NULL);
        ck_assert_str_eq(types, kernels[i].value);
    }
}

TEST(mistake_in_a_kernel_name_or_in_launch_dimensions_is_explained)
{
    gpus_fake("90");
    kcache_kernel *kernel = kernel_for("sm_90");
    assert_contains(launch(KCACHE_ERROR_INVALID, kernel, SHAPE(.block = {1})), "set grid[0]");
    assert_contains(launch(KCACHE_ERROR_DRIVER, kernel, SHAPE(.grid = {1}, .block = {64, 64})),
                    "at most 1024 threads");
    assert_contains(
        EXPECT(KCACHE_ERROR_NOT_FOUND, kcache_module_kernel(module, "kk", &kernel, &error)),
        "no kernel named 'kk'; use one of these:\n  n::k(float*, int, double)");
    void *address;
    EXPECT(KCACHE_OK, kcache_module_variable(module, "counter", &address, NULL, &error));
    ck_assert_str_eq(address, "_ZN1n7counterE");
}

TEST(error_for_a_missing_driver_or_gpu_names_the_fix)
{
    setenv("CUDA_VISIBLE_DEVICES", "", true);
    const kcache_artifact *artifact = COMPILE(COMPILED, .source = SOURCE);
    const char *message =
        EXPECT(KCACHE_ERROR_DRIVER, kcache_module_load(artifact, &module, &error));
    bool installed = dlopen("libcuda.so.1", RTLD_NOW);
    assert_contains(message, installed ? "CUDA_VISIBLE_DEVICES" : "install NVIDIA's driver");
    assert_contains(
        kcache_error_message(REFUSED(KCACHE_ERROR_DRIVER, .source = SOURCE, .arch = "native")),
        "name an architecture");
}

TEST(occupancy_makes_the_opt_in_for_shared_memory_and_refuses_what_cannot_be)
{
    struct fake_driver *driver = gpus_fake("90");
    kcache_kernel *kernel = kernel_for("sm_90");
    unsigned count;
    EXPECT(KCACHE_OK, kcache_kernel_occupancy(kernel, 128, 100000, &count, &error));
    ck_assert_uint_eq(count, 2);
    EXPECT(KCACHE_OK, kcache_kernel_block_size(kernel, 200000, &count, &error));
    ck_assert_uint_eq(count, 1024);
    EXPECT(KCACHE_OK, kcache_kernel_set_carveout(kernel, 25, &error));
    ck_assert_int_eq(driver->carveout, 25);
    EXPECT(KCACHE_ERROR_INVALID, kcache_kernel_occupancy(kernel, 0, 0, &count, &error));
    EXPECT(KCACHE_ERROR_INVALID, kcache_kernel_occupancy(kernel, 1, 300000, &count, &error));
    EXPECT(KCACHE_ERROR_INVALID, kcache_kernel_set_carveout(kernel, 101, &error));
}

TEST(ptx_modules_of_a_relocatable_library_are_linked_when_loaded)
{
    struct fake_driver *driver = gpus_fake("90");
    file_write("a.cu", "__device__ int f();\n__global__ void k(int *p) { *p = f(); }");
    file_write("b.cu", "__device__ int f() { return 7; }");
    SHELL("nvcc -rdc=true -shared -Xcompiler -fPIC -arch=sm_80 a.cu b.cu -o a.so");
    kcache_artifact *artifact;
    kcache_request request = request_complete((kcache_request){.path = "a.so", .arch = "90"});
    EXPECT(KCACHE_OK, kcache_import(NULL, &request, &artifact, &error));
    EXPECT(KCACHE_OK, kcache_module_load(artifact, &module, &error));
    ck_assert_int_eq(driver->linked_inputs, 2);
    kcache_artifact_free(artifact);
}
