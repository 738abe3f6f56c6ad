/* Looks past the programs that stand in front of a compiler in order to cache it. */
#pragma once

#include <stdbool.h>

#define WRAPPER_NAMES "ccache", "sccache", "kcache"

/* If this variable is set, no wrapper counts as changing the call. */
#define WRAPPERS_PASS_VARIABLE "KCACHE_EXEC_PASS"

/* Returns true if the path leads to one of those programs, under any name. */
bool program_is_wrapper(const char *path);

/* Returns true if the name or path leads to a ccache that is set to run another program or to
 * rewrite paths, or to a script named ccache. It must then stay in place. This runs ccache as a
 * child, so an application's process must not call it. */
bool wrapper_changes_call(const char *name);

/* Returns true if these are the words with which that function runs ccache. */
bool wrapper_lists_settings(char **words);

/* Takes the words of a wrapper's call, as in `ccache gcc` or through a link named gcc. Returns the
 * words from the compiler's name on, or from a ccache that changes the call. Returns NULL if the
 * call is a command of the wrapper's own. */
char **wrapped_words(char **words);

/* As wrapped_words, for the wrapper that this process is. Returns NULL if it stays in place. */
char **own_wrapped_words(char **words);

/* Writes the compiler's path into `found`, which has PATH_MAX bytes. Unless `name` is the path of
 * a compiler, that is the first program of that name on PATH that cannot be passed over. */
bool wrapped_program_find(const char *name, char *found);

/* As wrapped_program_find, for a process that then runs the program. It may set a variable. */
bool wrapped_program_choose(const char *name, char *found);

/* Runs the compiler that those words name in place of this process. Returns only if it cannot. */
void wrapped_program_exec(char **words);
