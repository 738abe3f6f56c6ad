/* Modules and kernels belong to no context, and are loaded into each as it first uses them. */
#pragma once

#include "client/artifact.h"
#include "client/gpu/context.h"

#include <pthread.h>

struct kcache_module {
    kcache_artifact *artifact;

    pthread_mutex_t lock; /* Guards the rest, and changes to a kernel's residences. */
    struct placements placements;
    struct kcache_kernel *kernels;
};

/* A kernel in one context. Launches read these without the lock. */
struct residence {
    uint64_t context;
    struct CUfunc_st *function;
    struct residence *next;
    unsigned shared_bytes; /* The most dynamic shared memory that it is known to be allowed. */
    bool large_clusters;
};

struct kcache_kernel {
    kcache_module *module;
    size_t image;
    const struct symbol *symbol;
    struct kcache_kernel *next;
    struct residence *residences;
};

/* The kernel in the current context. NULL on failure. */
struct residence *kernel_residence(kcache_kernel *kernel, struct error *error);
