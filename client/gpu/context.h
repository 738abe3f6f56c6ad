/* An artifact's code in the contexts that have used it.
 *
 * A context may be destroyed behind our back, and unloading from one that has gone is undefined.
 * The driver's "libraries" see to that themselves, but take twice as long to load. So a primary
 * context, whose life can be checked, gets plain modules, and any other gets a library's. Contexts
 * are known by their ids, which are never used twice. */
#pragma once

#include "client/gpu/driver.h"
#include "proto/entry.h"

/* Zeroed but for the first two, it has nothing loaded. One thread at a time. */
struct context_modules {
    const struct driver *driver;
    const struct artifact *artifact;
    struct context_module *first;
    struct libraries *libraries; /* For each image, once one is needed. */
};

/* One image in the current context, whose id is `context`: the cubin if that GPU runs it, and
 * otherwise the PTX. NULL on failure. */
struct CUmod_st *context_modules_get(struct context_modules *modules, uint64_t context,
                                     size_t index, struct error *error);

void context_modules_release(struct context_modules *modules);
