/* Looks past the programs that stand in front of a compiler in order to cache it. */
#pragma once

#include <stdbool.h>

#define WRAPPER_NAMES "ccache", "sccache", "kcache"

enum wrapper {
    WRAPPER_NONE,
    WRAPPER_CACHES, /* It runs the compiler that its call names, so it can be passed over. */
    WRAPPER_PICKS,  /* It is a ccache that is set to run something else, so it stays in place. */
};

/* Says whether the path leads to one of those programs, under any name. This runs ccache, to ask
 * for its settings. */
enum wrapper wrapper_at(const char *path);

/* Returns true if these are the words with which wrapper_at runs ccache. */
bool wrapper_lists_settings(char **words);

/* Takes the words of a wrapper's call, as in `ccache gcc` or through a link named gcc. Returns the
 * words from the compiler's name on, or from a ccache that picks the compiler. Returns NULL if the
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
