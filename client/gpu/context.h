/* Loads an artifact's code into each CUDA context that uses it, and unloads the code again.
 *
 * The application may destroy a context at any time, and unloading a module from a destroyed
 * context is undefined. The driver's library API (cuLibraryLoadData) handles that case itself, but
 * takes twice as long to load. So a primary context, which can be checked for being alive, gets
 * plain modules. Any other context gets its modules through the library API. Contexts are
 * identified by their ids, which are never reused. */
#pragma once

#include "client/gpu/driver.h"
#include "proto/entry.h"

/* The caller sets the first two members, and zeroes the rest. Only one thread may use the struct at
 * a time. */
struct context_modules {
    const struct driver *driver;
    const struct artifact *artifact;
    struct context_module *first;
    struct libraries *libraries; /* One element for each image, allocated at first need. */
};

/* Returns the module for one image in the current context, whose id is `context`. Loads the cubin
 * if the context's GPU can run it, and otherwise the PTX. Returns NULL on failure. */
struct CUmod_st *context_modules_get(struct context_modules *modules, uint64_t context,
                                     size_t index, struct error *error);

void context_modules_release(struct context_modules *modules);
