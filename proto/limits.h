/* Defines the documented limits on sizes and counts, which are well above what real programs need.
 * docs/caching.md repeats the limits. */
#pragma once

#include "lib/base/size.h"

#define LIMIT_FILE_BYTES (64 * MIB)     /* The source, or one header. */
#define LIMIT_HEADERS ((size_t)20000)   /* The headers of one compile. */
#define LIMIT_HEADERS_BYTES (512 * MIB) /* The total size of one compile's headers. */
#define LIMIT_PATHS ((size_t)1000000)   /* The paths that one compile looks at, found or not. */
#define LIMIT_OPTIONS ((size_t)4096)
#define LIMIT_FIXED_FOLDERS                                                                        \
    ((size_t)255) /* Further folders of a tool's call keep their own names. */
#define LIMIT_EXPRESSIONS ((size_t)65536)
#define LIMIT_ARTIFACT_BYTES (512 * MIB)
#define LIMIT_INPUTS ((size_t)4096)     /* The inputs of one link. */
#define LIMIT_INPUTS_BYTES (1024 * MIB) /* The total size of a link's inputs, or of an import. */
#define LIMIT_ARCH_BYTES ((size_t)63)   /* An entry's architecture, or its list of them. */
#define LIMIT_OUTPUTS ((size_t)256)     /* The outputs of one job. */
#define LIMIT_WORD_BYTES ((size_t)63)   /* The name of a tool, or of an output. */
#define LIMIT_JOB_TEXT_BYTES (4 * KIB)  /* The name or the version in a kcache_job. */
#define LIMIT_LABEL_BYTES ((size_t)1024)
#define LIMIT_PATTERN_BYTES (8 * KIB) /* A glob of names or labels. */
#define LIMIT_HINTS ((size_t)16384)   /* The entries in the record of one run. */
#define LIMIT_SEEDS ((size_t)64)
#define LIMIT_PREWARM_FILE_BYTES (16 * MIB)
#define LIMIT_VARIANTS ((size_t)100000) /* The variants of one prewarm manifest. */

/* The largest frame is a worker's job result: a source, its headers and its artifact. */
#define LIMIT_FRAME_BYTES (1280 * MIB)
