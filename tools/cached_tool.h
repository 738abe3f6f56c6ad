/* Serves one call of a tool from the cache, or runs the tool and stores its result. Both the
 * hook and the launcher stand in for the tool in this way. The process must have one thread. */
#pragma once

#include "lib/cuda/tool_call.h"

/* The call is not cached, and the caller must let the tool run by itself. */
#define TOOL_RUNS_ITSELF (-1)

/* Returns the exit status for this process, or TOOL_RUNS_ITSELF. If a signal kills the tool, this
 * process dies of it too. `words` begins with argv[0], and `program` is the executable's path. */
int cached_tool_run(enum tool tool, const char *program, const struct texts *words);

/* Takes the words of a call of ccache or sccache, which end with NULL. A hit of theirs would keep
 * an entry from being stored. So this runs the tool in their place, and returns only if it does
 * not. */
void wrapper_pass(char **words);
