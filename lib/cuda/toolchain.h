/* Finds NVRTC and the CUDA toolkit's headers on disk, without loading NVRTC. docs/compiling.md
 * gives the search order. */
#pragma once

#include "lib/base/arena.h"
#include "lib/cuda/build_id.h"

/* One installation of NVRTC. Its description never changes once it is found. `arena` owns the
 * strings. */
struct toolchain {
    struct arena arena;
    const char *found_by; /* How NVRTC was found, for messages: "CUDA_HOME". */
    const char *path;     /* NVRTC's path as it was found. */
    const char *library;  /* NVRTC's path with symbolic links resolved. */
    const char *builtins;
    const char *version; /* Such as "13.0". */
    struct build_id build;
    struct texts includes; /* The folders of the toolkit's headers. Wheels have several. */

    uint64_t stamp; /* The stat hash of both libraries, to notice when they are replaced. */
    /* The next toolchain in the owner's list. */
    struct toolchain *older;
};

/* `named` is a library, a toolkit's folder, "none", or empty to search. Returns NULL if no
 * toolchain is found. The caller frees the result with toolchains_free. */
struct toolchain *toolchain_new(const char *named, struct error *error);

/* Returns false if the toolchain's libraries have been replaced on disk. */
bool toolchain_is_current(const struct toolchain *toolchain);

/* Returns the path of the library lib`name` that has the toolchain's major version, or NULL. It
 * looks beside NVRTC, and in the wheel whose folder is `wheel`. */
const char *toolchain_neighbour(const struct toolchain *toolchain, struct arena *arena,
                                const char *wheel, const char *name);

/* Finds the nvJitLink library that belongs to the toolchain, and reads its build-id. Each call
 * looks at the disk again. */
bool toolchain_linker(const struct toolchain *toolchain, struct arena *arena, const char **library,
                      const char **build, struct error *error);

/* Frees `newest`, and every toolchain that `older` leads to. */
void toolchains_free(struct toolchain *newest);
