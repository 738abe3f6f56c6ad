/* Makes a short diff for people to read: the first few changes between two texts, line by line. */
#pragma once

#include "lib/base/arena.h"

/* Returns lines of the forms "@@ line N", "-old" and "+new". Each line ends with a newline. */
const char *diff_short(struct arena *arena, struct bytes before, struct bytes after);
