/* Lists an image's kernels and variables once, when it is made, so that no client parses code. */
#pragma once

#include "proto/entry.h"

void symbols_read(struct arena *arena, struct image *image);

/* Empty if `name` is not a mangled C++ name. */
const char *symbol_demangle(struct arena *arena, const char *name);
