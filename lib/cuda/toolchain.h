/* Finding NVRTC and its headers, without loading it. docs/compiling.md gives the order. */
#pragma once

#include "lib/base/arena.h"
#include "lib/cuda/build_id.h"

/* Never changes once found. */
struct toolchain {
    struct arena arena;
    const char *found_by; /* For people: "CUDA_HOME". */
    const char *path;     /* As found, links and all. */
    const char *library;  /* Resolved. */
    const char *builtins;
    const char *version; /* "13.0" */
    struct build_id build;
    struct texts includes; /* Together they are the toolkit's headers. Wheels have several. */

    uint64_t stamp; /* Of the two libraries' files, to notice when they are replaced. */
    struct toolchain *older;
};

/* `named` is a library, a toolkit's folder, "none", or empty to search. NULL if there is none. */
struct toolchain *toolchain_new(const char *named, struct error *error);

/* False once its files have been replaced. */
bool toolchain_is_current(const struct toolchain *toolchain);

/* The nvJitLink that goes with it, as that is now. */
bool toolchain_linker(const struct toolchain *toolchain, struct arena *arena, const char **library,
                      const char **build, struct error *error);

void toolchains_free(struct toolchain *newest);
