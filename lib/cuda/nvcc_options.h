/* Translates nvcc's flags into NVRTC's options, as part of the rewrite of a request. Flags that
 * concern only host code are dropped. */
#pragma once

#include "lib/base/arena.h"

struct translation {
    struct texts options;
    struct texts archs;   /* The architectures from -arch and -gencode, as the user spelled them. */
    const char *code;     /* The architecture from -code, or NULL. */
    struct texts dropped; /* The dropped flags, for a note to the user. */
};

/* NVRTC's own options are normalized to one spelling, so that "-I x" and "-Ix" make the same
 * request. Unknown options pass through, for NVRTC to accept or reject. */
struct translation nvcc_translate(struct arena *arena, const struct texts *arguments);
