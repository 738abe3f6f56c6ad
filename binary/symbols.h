/* Lists an image's kernels and variables once, when the image is made, so that no client has to
 * parse code. */
#pragma once

#include "binary/cubin.h"

void symbols_read(struct arena *arena, struct image *image);

/* Does the same as symbols_read, for an image whose cubin is already parsed. `cubin` is NULL if the
 * image has no cubin. */
void symbols_fill(struct arena *arena, struct image *image, const struct cubin *cubin);

/* Returns "" if `name` is not a mangled C++ name. */
const char *symbol_demangle(struct arena *arena, const char *name);
