/* A prewarm manifest, multiplied out. Everything lives in the arena. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/error.h"

/* One thing to compile. Its paths are as the manifest has them. */
struct combination {
    size_t line; /* Of its kernel. */
    const char *source, *arch;
    const char *label;   /* Or NULL. */
    const char *choices; /* " TILE=16", for each define that has several values. */
    struct texts options, names;
};
struct combinations LIST_OF(struct combination);

/* `archs`, unless it is empty, replaces the manifest's top-level ones. An error names the line. */
bool prewarm_file_read(struct arena *arena, const char *path, struct bytes content,
                       const struct texts *archs, struct combinations *combinations,
                       struct error *error);
