/* Reads the target, the kernels and the variables that PTX declares. */
#pragma once

#include "lib/cuda/arch.h"
#include "proto/entry.h"

/* Returns a copy of the PTX with "?" in place of each non-ASCII byte. ptxas refuses such bytes even
 * in comments and file names. */
const char *ptx_plain(struct arena *arena, const char *ptx);

/* Returns false unless the PTX has a .target, and closes every brace that it opens. */
bool ptx_read_target(const char *ptx, struct arch *target);

void ptx_read_symbols(struct arena *arena, const char *ptx, struct symbols *kernels,
                      struct symbols *variables);
