/* Looks past the programs that stand in front of a compiler in order to cache it. */
#pragma once

#include <stdbool.h>

#define WRAPPER_NAMES "ccache", "sccache", "kcache"

/* Returns true if the path leads to one of those programs, under any name. */
bool program_is_wrapper(const char *path);

/* Returns true if the path names ccache, and ccache is told to run something other than the
 * compiler in its call. It must then stay in place. */
bool wrapper_picks_compiler(const char *path);

/* Takes the words of a wrapper's call, as in `ccache gcc` or through a link named gcc. Returns the
 * words from the compiler's name on, or NULL if the call is a command of the wrapper's own. */
char **wrapped_words(char **words);

/* Writes the compiler's path into `found`, which has PATH_MAX bytes. Unless `name` is the path of
 * a compiler, that is the first program of that name on PATH that is no wrapper. */
bool wrapped_program_find(const char *name, char *found);

/* Runs the compiler that those words name in place of this process. Returns only if it cannot. */
void wrapped_program_exec(char **words);
