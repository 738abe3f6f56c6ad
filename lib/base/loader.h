/* Works out where the dynamic loader would find a shared library, without loading it. */
#pragma once

#include "lib/base/arena.h"

/* Lists the copies of the library `name` that are in the folders of LD_LIBRARY_PATH, those in the
 * program's own folders, and those that ldconfig has cached. A space comes before each path. */
const char *loader_candidates(struct arena *arena, const char *name,
                              const struct texts *of_variable, const struct texts *of_program);
