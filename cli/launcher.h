/* Lets `kcache` stand in front of nvcc or ptxas, as in `kcache nvcc -c a.cu`. */
#pragma once

#include "cli/command.h"

/* Finds the program that a shell would run for `name`. Returns NULL unless that is nvcc or ptxas
 * itself. A script of that name may add any option, so only the hook sees the real call. */
const char *tool_executable_find(struct arena *arena, const char *name);

/* `words` begins with the tool's name or path. Returns the tool's exit status. */
int launcher_run(struct command *command, struct texts words);
