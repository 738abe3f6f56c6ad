/* Reads a prewarm manifest, and expands it into every combination of kernel, architecture and
 * defines. All results live in the arena. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/error.h"

/* One compile. Its paths are as the prewarm manifest spells them. */
struct combination {
    size_t line; /* The line at which the prewarm manifest lists the kernel. */
    const char *source, *arch;
    const char *label;   /* NULL if there is no label. */
    const char *choices; /* Text such as " TILE=16" for each define that has several values. */
    struct texts options, names;
    bool uses_nvcc;
    bool optional; /* A compile error is reported, but does not fail the run. */
};
struct combinations LIST_OF(struct combination);

/* If `archs` is not empty, it replaces the prewarm manifest's top-level architectures. An error
 * message names the line at fault. */
bool prewarm_file_read(struct arena *arena, const char *path, struct bytes content,
                       const struct texts *archs, struct combinations *combinations,
                       struct error *error);
