/* Helpers that keep the examples short. They exit at the first call that fails. */
#pragma once

#include <cuda_runtime_api.h>
#include <kcache.h>
#include <stdio.h>
#include <stdlib.h>

static kcache_error *error;

static inline void check(kcache_status status)
{
    if (status == KCACHE_OK)
        return;
    fprintf(stderr, "%s%s\n", kcache_error_log(error), kcache_error_message(error));
    exit(EXIT_FAILURE);
}

static inline void check_cuda(cudaError_t status)
{
    if (status == cudaSuccess)
        return;
    fprintf(stderr, "%s\n", cudaGetErrorString(status));
    exit(EXIT_FAILURE);
}

/* Copies `values` to the GPU, runs the named kernel on one block of threads, and copies the values
 * back. The kernel's first argument points to the values. `more` points to its second argument,
 * and is NULL if there is no second argument. */
static inline void run(const kcache_artifact *artifact, const char *name, unsigned threads,
                       void *values, size_t size, void *more)
{
    void *memory;
    check_cuda(cudaMalloc(&memory, size));
    check_cuda(cudaMemcpy(memory, values, size, cudaMemcpyHostToDevice));

    kcache_module *module;
    kcache_kernel *kernel;
    kcache_launch_options shape = {sizeof shape, {1}, {threads}};
    void *arguments[] = {&memory, more};
    check(kcache_module_load(artifact, &module, &error));
    check(kcache_module_kernel(module, name, &kernel, &error));
    check(kcache_launch(kernel, &shape, arguments, &error));

    check_cuda(cudaMemcpy(values, memory, size, cudaMemcpyDeviceToHost));
    check_cuda(cudaFree(memory));
    kcache_module_free(module);
}
