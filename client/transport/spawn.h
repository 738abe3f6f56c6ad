/* Finds and starts kcache's own programs from inside an application's process. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/error.h"

/* Searches the tree that this code is installed in, even if the tree has moved. Then searches PATH,
 * and then the install folder that the build was configured with. Returns NULL if the program is
 * not found. */
const char *installed_program_find(struct arena *arena, const char *name);

/* Starts `program flag` with a socket on STARTER_FD and /dev/null on its standard descriptors.
 * Returns the other end of that socket, or -1. The program is not a child of this process, so the
 * application gets no SIGCHLD and has nothing to reap. */
int spawn_detached(const char *program, const char *flag, char *const *environment,
                   struct error *error);
