/* Reads the declarations in PTX, for an image that has no cubin to ask. */
#pragma once

#include "proto/entry.h"

void ptx_read_symbols(struct arena *arena, const char *ptx, struct symbols *kernels,
                      struct symbols *variables);
