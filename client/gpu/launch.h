/* The part of a launch that questions about occupancy need too. */
#pragma once

#include "client/gpu/module.h"

/* Returns the kernel's function in the current context, once it may have this much dynamic shared
 * memory. Returns NULL on failure. */
struct CUfunc_st *launch_prepare(kcache_kernel *kernel, unsigned shared_bytes, struct error *error);
