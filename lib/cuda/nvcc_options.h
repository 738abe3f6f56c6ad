/* nvcc's flags, for NVRTC: translated where it has a counterpart, and dropped where they concern
 * only the host. Part of the rewrite. */
#pragma once

#include "lib/base/arena.h"

struct translation {
    struct texts options;
    struct texts archs;   /* What -arch and -gencode named, as they spelled it. */
    const char *code;     /* What -code named, or NULL. */
    struct texts dropped; /* For a note to the user. */
};

/* Options that are NVRTC's already come out in one spelling, so that "-I x" and "-Ix" are the same
 * request. Unknown ones pass through, for NVRTC to judge. */
struct translation nvcc_translate(struct arena *arena, const struct texts *arguments);
