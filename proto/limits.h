/* The stated limits, well above what real programs bring. docs/caching.md repeats them. */
#pragma once

#include "lib/base/size.h"

#define LIMIT_FILE_BYTES (64 * MIB)     /* The source, or one header. */
#define LIMIT_HEADERS ((size_t)20000)   /* Headers of one compile... */
#define LIMIT_HEADERS_BYTES (512 * MIB) /* ...and their total size. */
#define LIMIT_PATHS ((size_t)1000000)   /* Paths that one compile looks at, found or not. */
#define LIMIT_OPTIONS ((size_t)4096)
#define LIMIT_EXPRESSIONS ((size_t)65536)
#define LIMIT_ARTIFACT_BYTES (512 * MIB)
#define LIMIT_INPUTS ((size_t)4096)     /* Of one link... */
#define LIMIT_INPUTS_BYTES (1024 * MIB) /* ...and their total size, or a file's to import. */
#define LIMIT_LABEL_BYTES ((size_t)1024)
#define LIMIT_PATTERN_BYTES (8 * KIB) /* A glob of names or labels. */
#define LIMIT_SEEDS ((size_t)64)
#define LIMIT_PREWARM_FILE_BYTES (16 * MIB)
#define LIMIT_VARIANTS ((size_t)100000) /* Of one prewarm manifest. */

/* The largest frame is a worker's product: a source, its headers and its artifact. */
#define LIMIT_FRAME_BYTES (1280 * MIB)
