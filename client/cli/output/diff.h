/* A short diff for people: the first few changes between two texts, line by line. */
#pragma once

#include "lib/base/arena.h"

/* Lines of "@@ line N", "-old" and "+new", each ended by a newline. */
const char *diff_short(struct arena *arena, struct bytes before, struct bytes after);
