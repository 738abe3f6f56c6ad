/* Finding and starting kcache's own programs from inside somebody else's process. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/error.h"

/* Looks in the tree that this code was installed in, wherever that is now; then on PATH; then where
 * the build expected to be installed. NULL if it is in none. */
const char *installed_program_find(struct arena *arena, const char *name);

/* Starts `program flag` with a socket on STARTER_FD and nothing on its standard descriptors, and
 * returns our end of that socket, or -1. The program is not our child: the application gets no
 * SIGCHLD, and has nothing to reap. */
int spawn_detached(const char *program, const char *flag, char *const *environment,
                   struct error *error);
