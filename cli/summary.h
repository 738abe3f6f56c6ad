/* Prints what `kcache exec --summary` says at the end of a run. */
#pragma once

#include "lib/base/arena.h"

/* `path` is the file to which summary_add appended its lines. */
void summary_print(struct arena *arena, const char *path);
