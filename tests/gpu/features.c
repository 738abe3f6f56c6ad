/* Tests each feature of loading and launching, on a real GPU. */
#include "client/gpu/driver.h"
#include "tests/gpu/launch.h"

#include <sys/wait.h>

static void *variable_of(kcache_module *module, const char *name, size_t expected_size)
{
    void *address;
    size_t size;
    MUST(kcache_module_variable(module, name, &address, &size, &error));
    ck_assert_uint_eq(size, expected_size);
    return address;
}

static int weigh_with(kcache_module *module, int weight)
{
    int weights[4] = {0, 0, weight, 0};
    CU(cuMemcpyHtoD_v2, variable_of(module, "tally::weights", sizeof weights), weights,
       sizeof weights);
    LAUNCH(kernel_of(module, "weigh"), SHAPE(ONE_THREAD), &(int){2});
    return int_at(variable_of(module, "total", sizeof(int)));
}

TEST(each_context_has_its_own_variables_and_the_current_one_is_used)
{
    kcache_module *module = features();
    void *primary = NULL;
    void *other = NULL;
    CU(cuCtxGetCurrent, &primary);
    ck_assert_int_eq(weigh_with(module, 5), 5);
    for (int round = 0; round < 2; round++) {
        CU(cuCtxCreate_v2, &other, 0, 0);
        ck_assert_int_eq(weigh_with(module, 100), 100);
        CU(cuCtxDestroy_v2, other);
    }
    CU(cuCtxSetCurrent, primary);
    ck_assert_int_eq(weigh_with(module, 7), 12);
    kcache_module_free(module);
}

TEST_ROWS(module_outlives_a_reset_of_the_primary_context, 2)
{
    kcache_module *module = features();
    kcache_kernel *kernel = kernel_of(module, "weigh");
    for (int round = 1; round <= 3; round++) {
        ck_assert_int_eq(weigh_with(module, round), round);
        CU(cuDevicePrimaryCtxReset_v2, 0);
        if (row) /* A launch may fail, or revive the reset context, but must do no harm. */
            kcache_launch(kernel, SHAPE(ONE_THREAD), (void *[]){&(int){2}}, NULL);
        if (round < 3 || row)
            device_start();
    }
    kcache_module_free(module);
}

static size_t memory_free(void)
{
    size_t available = 0;
    size_t total;
    CU(cuMemGetInfo_v2, &available, &total);
    return available;
}

TEST_ROWS(module_is_unloaded_from_a_context_that_is_not_current, 2)
{
    void *context = NULL;
    void *current = NULL;
    device_start();
    if (row)
        CU(cuCtxCreate_v2, &context, 0, 0);
    kcache_module *module = module_of((kcache_request){
        .source = "__device__ char big[1 << 28]; __global__ void k() { big[0] = 1; }"});
    LAUNCH(kernel_of(module, "k"), SHAPE(ONE_THREAD), NULL);
    CU(cuCtxSynchronize, 0);
    size_t before = memory_free();
    CU(cuCtxPopCurrent_v2, &context);
    kcache_module_free(module);
    CU(cuCtxGetCurrent, &current);
    ck_assert_ptr_ne(current, context);
    CU(cuCtxPushCurrent_v2, context);
    ck_assert_uint_gt(memory_free(), before + (1 << 27));
}

TEST(shared_memory_past_48_kib_needs_no_opt_in_from_the_caller)
{
    kcache_kernel *kernel = kernel_of(features(), "share");
    const unsigned kibibytes[] = {1, 46, 60, 47};
    for (size_t i = 0; i < COUNT_OF(kibibytes); i++) {
        int words = (int)kibibytes[i] * 256;
        void *sum = device_copy_in(&(int){0}, sizeof(int));
        LAUNCH(kernel, SHAPE(.grid = {1}, .block = {256}, .shared_bytes = kibibytes[i] << 10), &sum,
               &words);
        ck_assert_int_eq(int_at(sum), words / 7 * 21 + (words % 7) * (words % 7 - 1) / 2);
    }
    void *arguments[] = {&error, &error};
    assert_contains(call_expect(KCACHE_ERROR_INVALID,
                                kcache_launch(kernel, SHAPE(ONE_THREAD, .shared_bytes = 1 << 20),
                                              arguments, &error),
                                &error),
                    "4096 of static");
}

TEST(cooperative_launch_synchronises_the_grid)
{
    rotation_check(kernel_of(features(), "rotate_grid"),
                   SHAPE(.grid = {32}, .block = {1}, .flags = KCACHE_LAUNCH_COOPERATIVE), 32);
}

TEST(launch_during_capture_goes_into_the_graph)
{
    kcache_module *module = features();
    void *value = device_copy_in(&(int){0}, sizeof(int));
    struct CUstream_st *stream = NULL;
    void *graph = NULL;
    void *executable = NULL;
    CU(cuStreamCreate, &stream, 1);
    CU(cuStreamBeginCapture_v2, stream, 0);
    LAUNCH(kernel_of(module, "increment"),
           SHAPE(.grid = {2}, .block = {5}, .stream = stream, .shared_bytes = 60 << 10), &value);
    CU(cuStreamEndCapture, stream, &graph);
    ck_assert_int_eq(int_at(value), 0);

    CU(cuGraphInstantiateWithFlags, &executable, graph, 0);
    for (int i = 0; i < 3; i++)
        CU(cuGraphLaunch, executable, stream);
    ck_assert_int_eq(int_at(value), 30);
}

TEST(raw_handles_work_with_the_driver)
{
    kcache_module *module = features();
    struct CUmod_st *raw_module;
    struct CUfunc_st *raw;
    struct CUfunc_st *found = NULL;
    MUST(kcache_module_handle(module, &raw_module, &error));
    MUST(kcache_kernel_handle(kernel_of(module, "increment"), &raw, &error));
    CU(cuModuleGetFunction, &found, raw_module, "_Z9incrementPi");
    ck_assert_ptr_eq(found, raw);

    void *value = device_copy_in(&(int){0}, sizeof(int));
    struct cu_launch config = {.grid = {1, 1, 1}, .block = {3, 1, 1}};
    CU(cuLaunchKernelEx, &config, raw, (void *[]){&value}, NULL);
    ck_assert_int_eq(int_at(value), 3);
}

TEST(resources_that_show_reports_match_the_drivers_figures)
{
    struct CUfunc_st *raw;
    MUST(kcache_kernel_handle(
        kernel_of(module_of((kcache_request){.path = in_source("kernels/matmul.cu")}), "matmul"),
        &raw, &error));
    int registers = 0;
    int shared = 0;
    CU(cuFuncGetAttribute, &registers, 4, raw);
    CU(cuFuncGetAttribute, &shared, CU_KERNEL_STATIC_SHARED, raw);
    json_t *kernel =
        json_array_get(json_object_get(KCACHE_JSON("show", "matmul.cu"), "kernels"), 0);
    ck_assert_int_eq(number_field(kernel, "registers"), registers);
    ck_assert_int_eq(number_field(kernel, "shared_bytes"), shared);
}

TEST(both_sides_of_a_fork_after_a_compile_use_the_gpu)
{
    COMPILE(COMPILED, .path = in_source("tests/sources/features.cu"), .arch = "native");
    pid_t child = check_fork();
    ck_assert_int_eq(weigh_with(features(), 9), 9);
    if (child == 0)
        _exit(0);
    int status;
    ck_assert(waitpid(child, &status, 0) == child && status == 0);
}

TEST(driver_refusal_is_explained)
{
    kcache_kernel *kernel = kernel_of(features(), "rotate_grid");
    void *arguments[] = {&error};
    assert_contains(
        call_expect(KCACHE_ERROR_DRIVER,
                    kcache_launch(kernel, SHAPE(.grid = {1}, .block = {2048}), arguments, &error),
                    &error),
        "at most 1024 threads");
    const kcache_launch_options *huge =
        SHAPE(.grid = {1 << 20}, .block = {1}, .flags = KCACHE_LAUNCH_COOPERATIVE);
    assert_contains(
        call_expect(KCACHE_ERROR_DRIVER, kcache_launch(kernel, huge, arguments, &error), &error),
        "no more blocks than");
}

TEST(ptx_newer_than_the_driver_is_refused_with_both_versions)
{
    const kcache_artifact *artifact =
        COMPILE(COMPILED, .source = PROBE, .arch = "compute_75", OPTIONS("-DVALUE=1"));
    char *version = strstr(kcache_artifact_ptx(artifact, NULL), ".version ") + strlen(".version ");
    version[0] = version[2] = '9';
    kcache_module *module;
    const char *message =
        call_expect(KCACHE_ERROR_DRIVER, kcache_module_load(artifact, &module, &error), &error);
    assert_contains(message, "its PTX is version 9.9");
    assert_contains(message, "the driver knows only CUDA");
}
