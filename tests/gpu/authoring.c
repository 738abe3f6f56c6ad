/* Tests resources, occupancy and kernels that launch kernels, on a real GPU. */
#include "tests/gpu/launch.h"

enum {
    FUNCTION_SHARED_BYTES = 1,
    FUNCTION_LOCAL_BYTES = 3,
    FUNCTION_REGISTERS = 4,
    FUNCTION_CARVEOUT = 9,
};

TEST(resources_and_occupancy_are_the_drivers)
{
    const kcache_artifact *artifact =
        compile_any((kcache_request){.path = in_source("examples/tuning/gemm.cu"),
                                     .arch = "native",
                                     OPTIONS("-DTILE=16", "-DWORK=16")});
    kcache_module *module;
    struct CUfunc_st *function;
    MUST(kcache_module_load(artifact, &module, &error));
    kcache_kernel *kernel = kernel_of(module, "gemm");
    MUST(kcache_kernel_handle(kernel, &function, &error));

    const int attributes[][2] = {{KCACHE_RESOURCE_REGISTERS, FUNCTION_REGISTERS},
                                 {KCACHE_RESOURCE_STACK_BYTES, FUNCTION_LOCAL_BYTES},
                                 {KCACHE_RESOURCE_SHARED_BYTES, FUNCTION_SHARED_BYTES}};
    int theirs = 0;
    for (size_t i = 0; i < COUNT_OF(attributes); i++) {
        int64_t amount;
        MUST(kcache_artifact_resource(artifact, "gemm", (kcache_resource)attributes[i][0], &amount,
                                      &error));
        CU(cuFuncGetAttribute, &theirs, attributes[i][1], function);
        ck_assert_int_eq(amount, theirs);
    }

    unsigned ours;
    for (unsigned shared = 0; shared <= 60000; shared += 30000) {
        MUST(kcache_kernel_occupancy(kernel, 64, shared, &ours, &error));
        CU(cuOccupancyMaxActiveBlocksPerMultiprocessor, &theirs, function, 64, shared);
        ck_assert(ours > 0 && ours == (unsigned)theirs);
    }
    MUST(kcache_kernel_block_size(kernel, 0, &ours, &error));
    ck_assert_uint_eq(ours, 256);
    MUST(kcache_kernel_set_carveout(kernel, 25, &error));
    CU(cuFuncGetAttribute, &theirs, FUNCTION_CARVEOUT, function);
    ck_assert_int_eq(theirs, 25);
}

TEST(kernel_launches_a_kernel)
{
    kcache_request input = {.size = sizeof input,
                            .source = "__global__ void child(int *p) { p[threadIdx.x] = 42; }\n"
                                      "__global__ void parent(int *p) { child<<<1, 2>>>(p); }"};
    kcache_artifact *artifact;
    kcache_module *module;
    MUST(kcache_link(NULL, &input, 1, NULL, &artifact, &error));
    MUST(kcache_module_load(artifact, &module, &error));
    int *values = device_copy_in((int[2]){0}, sizeof(int[2]));
    LAUNCH(kernel_of(module, "parent"), SHAPE(ONE_THREAD), &values);
    ck_assert_int_eq(int_at(values + 1), 42);
}
