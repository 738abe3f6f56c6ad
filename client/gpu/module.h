/* Modules and kernels.
 *
 * Code is loaded as a driver "library", which belongs to no context: the driver puts it into each
 * one as it is needed there, and forgets a context that is destroyed. What is left to do here is to
 * choose, for each GPU, between the cubin and the PTX. */
#pragma once

#include "client/artifact.h"
#include "client/gpu/driver.h"

#include <pthread.h>

struct kcache_module {
    const struct driver *driver;
    kcache_artifact *artifact;
    int device_count;

    pthread_mutex_t lock; /* Guards the rest, and changes to a kernel's residences. */
    struct kcache_kernel *kernels;
    struct libraries {
        cu_library cubin, ptx;
    } images[];
};

/* A kernel on one GPU. Launches read these without the lock. */
struct residence {
    cu_kernel handle;
    unsigned shared_bytes; /* The most dynamic shared memory that it is known to be allowed. */
    bool large_clusters;
};

struct kcache_kernel {
    kcache_module *module;
    size_t image;
    const struct symbol *symbol;
    struct kcache_kernel *next;
    struct residence devices[];
};

/* The kernel on the current context's GPU, which is `device`. NULL on failure. */
struct residence *kernel_residence(kcache_kernel *kernel, int *device, struct error *error);
