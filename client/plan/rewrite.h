/* Rewrites a request so that code written for nvcc suits NVRTC, and so that the request does not
 * depend on where the project lies. The rewrite runs before the request is hashed, so the key
 * describes exactly what is compiled. nvcc's flags must have been translated already. */
#pragma once

#include "client/plan/plan.h"

/* Drops byte-order marks, predefines nvcc's macros, and adds the toolkit's headers and kcache's
 * standard headers to the end of the search path. Unless `real_paths` is true, gives the user's
 * folders fixed names. `toolchain` may be NULL. */
void rewrite_apply(struct plan *plan, const struct toolchain *toolchain, bool real_paths);

/* Rewrites a request for PTX or binaries. Drops the folder from the name, the byte-order mark, and
 * the options that the linker does not use. */
void rewrite_code(struct plan *plan);

/* Rewrites a raw request that the hook intercepted. A source name in the temporary folder is seldom
 * the same twice, so its folder gets a fixed name. If `relocatable` is true, each include folder
 * gets a fixed name too. */
void rewrite_intercepted(struct plan *plan, bool relocatable);
