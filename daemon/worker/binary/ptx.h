/* Reads the declarations in PTX. */
#pragma once

#include "lib/cuda/arch.h"
#include "proto/entry.h"

/* ptxas refuses bytes outside ASCII even in comments and file names, so each becomes a "?". */
const char *ptx_plain(struct arena *arena, const char *ptx);

/* False unless it has a .target, and closes every brace that it opens. */
bool ptx_read_target(const char *ptx, struct arch *target);

void ptx_read_symbols(struct arena *arena, const char *ptx, struct symbols *kernels,
                      struct symbols *variables);
