/* The rewrite: every convenience, applied to a request before it is hashed, so that the cache stays
 * exact for the result. nvcc's flags have been translated by now. */
#pragma once

#include "client/compile/plan.h"

/* Goes up whenever the worker's part in a rewritten request changes what comes out. What changes
 * here, or in our headers, shows in the digest or the manifest by itself. */
#define REWRITE_VERSION 1

/* Drops byte-order marks, adds the toolkit's headers and ours to the end of the search path, and,
 * unless real paths must stay, gives the user's folders fixed names. `toolchain` may be NULL. */
void rewrite_apply(struct plan *plan, const struct toolchain *toolchain,
                   const struct texts *dropped, bool real_paths);

/* For PTX and binaries: drops the folder from the name, the byte-order mark, and the options that
 * the linker has no use for. */
void rewrite_code(struct plan *plan);

/* For a raw request that a program made of NVRTC: a name in the temporary folder, which is seldom
 * the same twice, gets a fixed folder. If `relocatable`, so does each include folder. */
void rewrite_intercepted(struct plan *plan, bool relocatable);
