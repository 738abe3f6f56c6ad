/* From a request to a launch, in a line each, for the GPU tests. */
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
