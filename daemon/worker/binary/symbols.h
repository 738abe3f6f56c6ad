/* Lists an image's kernels and variables once, when it is made, so that no client parses code. */
#pragma once

#include "daemon/worker/binary/cubin.h"

void symbols_read(struct arena *arena, struct image *image);

/* The same, for an image whose cubin has been parsed already. `cubin` is NULL if it has none. */
void symbols_fill(struct arena *arena, struct image *image, const struct cubin *cubin);

/* Empty if `name` is not a mangled C++ name. */
const char *symbol_demangle(struct arena *arena, const char *name);
