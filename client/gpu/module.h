/* Defines the public module and kernel objects. They belong to no CUDA context, and are loaded into
 * each context when that context first uses them. Any thread may use them. */
#pragma once

#include "client/artifact.h"
#include "client/gpu/context.h"

#include <pthread.h>

struct kcache_module {
    kcache_artifact *artifact;

    /* Guards the members below, and changes to each kernel's context functions. */
    pthread_mutex_t lock;
    struct context_modules modules;
    struct kcache_kernel *kernels;
};

/* A kernel as loaded in one context. Launches read this struct without the module's lock. */
struct context_function {
    uint64_t context;
    struct CUfunc_st *function;
    struct context_function *next;
    /* The most dynamic shared memory that the kernel is known to be allowed. */
    unsigned shared_bytes;
    bool large_clusters;
};

struct kcache_kernel {
    kcache_module *module;
    size_t image;
    const struct symbol *symbol;
    struct kcache_kernel *next;
    struct context_function *functions;
};

/* Returns the kernel's function in the current context, and loads it if need be. Returns NULL on
 * failure. */
struct context_function *kernel_context_function(kcache_kernel *kernel, struct error *error);
