/* One-line helpers with which the GPU tests compile, load and launch kernels. */
#pragma once

#include "tests/gpu/device.h"
#include "tests/support/compile.h"

#define SHAPE(...) (&(kcache_launch_options){.size = sizeof(kcache_launch_options), __VA_ARGS__})
#define MUST(call) call_expect(KCACHE_OK, call, &error)
#define LAUNCH(kernel, shape, ...)                                                                 \
    MUST(kcache_launch(kernel, shape, (void *[]){__VA_ARGS__}, &error))

static kcache_error *error;

static inline kcache_module *module_of(kcache_request request)
{
    kcache_module *module;
    if (!request.arch)
        request.arch = "native";
    MUST(kcache_module_load(compile_any(request), &module, &error));
    return module;
}

static inline kcache_kernel *kernel_of(kcache_module *module, const char *name)
{
    kcache_kernel *kernel;
    MUST(kcache_module_kernel(module, name, &kernel, &error));
    return kernel;
}

#define ONE_THREAD .grid = {1}, .block = {1}

static inline kcache_module *features(void)
{
    return module_of((kcache_request){.path = in_source("tests/sources/features.cu")});
}

static inline int int_at(const void *address)
{
    int value;
    device_copy_out(&value, address, sizeof value);
    return value;
}

static inline void rotation_check(kcache_kernel *kernel, const kcache_launch_options *shape,
                                  int group)
{
    int values[32];
    for (int i = 0; i < 32; i++)
        values[i] = i * i;
    void *memory = device_copy_in(values, sizeof values);
    LAUNCH(kernel, shape, &memory);
    device_copy_out(values, memory, sizeof values);
    for (int i = 0; i < 32; i++) {
        int next = i / group * group + (i + 1) % group;
        ck_assert_int_eq(values[i], (long)next * next);
    }
}
