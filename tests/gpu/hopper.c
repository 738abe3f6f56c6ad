/* Tests the launch features that came with sm_90, on a real GPU. */
#include "tests/gpu/launch.h"

const char *tests_skip_reason(void)
{
    return device_capability() >= 90 ? NULL : "there is no GPU of sm_90 or later";
}

TEST(blocks_of_a_cluster_share_memory)
{
    kcache_kernel *kernel = kernel_of(features(), "rotate_cluster");
    unsigned largest = device_start() == 90 ? 16 : 8;
    for (unsigned size = 2; size <= largest; size *= 2)
        rotation_check(kernel, SHAPE(.grid = {32}, .block = {1}, .cluster = {size}), (int)size);
}

TEST(dependent_launch_starts_while_the_kernel_before_it_runs)
{
    kcache_module *module = features();
    kcache_kernel *consume = kernel_of(module, "consume");
    struct CUstream_st *stream = NULL;
    CU(cuStreamCreate, &stream, 1);
    int *state = device_copy_in((int[3]){0}, sizeof(int[3]));
    LAUNCH(kernel_of(module, "produce"), SHAPE(ONE_THREAD, .stream = stream), &state);
    LAUNCH(consume, SHAPE(ONE_THREAD, .stream = stream, .flags = KCACHE_LAUNCH_DEPENDENT), &state);
    ck_assert_int_eq(int_at(state + 2), 21);
}

TEST(dependent_launch_works_with_the_runtimes_names)
{
    kcache_module *module = module_of((kcache_request){
        .source = "__global__ void first(int *p) { cudaTriggerProgrammaticLaunchCompletion(); "
                  "__nanosleep(1000000); *p = 20; }\n"
                  "__global__ void second(int *p) { cudaGridDependencySynchronize(); *p += 1; }"});
    kcache_kernel *second = kernel_of(module, "second");
    struct CUstream_st *stream = NULL;
    CU(cuStreamCreate, &stream, 1);
    int *value = device_copy_in(&(int){0}, sizeof(int));
    LAUNCH(kernel_of(module, "first"), SHAPE(ONE_THREAD, .stream = stream), &value);
    LAUNCH(second, SHAPE(ONE_THREAD, .stream = stream, .flags = KCACHE_LAUNCH_DEPENDENT), &value);
    ck_assert_int_eq(int_at(value), 21);
}

TEST(library_with_relocatable_ptx_for_an_older_gpu_runs)
{
    file_write("a.cu", "__device__ int f();\n__global__ void k(int *p) { *p = f(); }");
    file_write("b.cu", "__device__ int f() { return 7; }");
    SHELL("nvcc -rdc=true -shared -Xcompiler -fPIC -arch=sm_80 a.cu b.cu -o a.so");
    kcache_artifact *artifact;
    kcache_module *module;
    MUST(kcache_import(NULL, &(kcache_request){sizeof(kcache_request), "a.so"}, &artifact, &error));
    MUST(kcache_module_load(artifact, &module, &error));
    int *value = device_copy_in(&(int){0}, sizeof(int));
    LAUNCH(kernel_of(module, "k"), SHAPE(ONE_THREAD), &value);
    ck_assert_int_eq(int_at(value), 7);
}
