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
