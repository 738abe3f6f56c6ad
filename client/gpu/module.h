/* Modules and kernels belong to no context, and are loaded into each as it first uses them. */
#pragma once

#include "client/artifact.h"
#include "client/gpu/context.h"

#include <pthread.h>

struct kcache_module {
    kcache_artifact *artifact;

    pthread_mutex_t lock; /* Guards the rest, and changes to a kernel's residences. */
    struct context_modules modules;
    struct kcache_kernel *kernels;
};

/* A kernel in one context. Launches read these without the lock. */
struct context_function {
    uint64_t context;
    struct CUfunc_st *function;
    struct context_function *next;
    unsigned shared_bytes; /* The most dynamic shared memory that it is known to be allowed. */
    bool large_clusters;
};

struct kcache_kernel {
    kcache_module *module;
    size_t image;
    const struct symbol *symbol;
    struct kcache_kernel *next;
    struct context_function *functions;
};

/* The kernel in the current context. NULL on failure. */
struct context_function *kernel_context_function(kcache_kernel *kernel, struct error *error);
