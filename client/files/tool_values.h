/* Evaluates the dependencies of a tool that are not files. A manifest names each by a
 * virtual path, and holds only a hash of its value, because a variable may hold a secret. */
#pragma once

#include "client/files/path_map.h"
#include "proto/variables.h"

/* The path of a script follows. The value is which of the script's words are set as variables. */
#define VALUE_SCRIPT ROOT_PREFIX "script>/"
#define VALUE_SEARCH ROOT_PREFIX "PATH>/"     /* The name of a program to find on PATH follows. */
#define VALUE_LISTING ROOT_PREFIX "listing>/" /* The path of a folder to list follows. */
#define VALUE_REAL_PATH ROOT_PREFIX "real path>/" /* A path whose links to resolve follows. */
/* A program's name or path follows. It has a value only if it is a ccache that changes the call.
 */
#define VALUE_WRAPPER ROOT_PREFIX "wrapper>/"
/* A library's name follows, and then a colon before each folder that the loader searches for it.
 * The folders in LD_LIBRARY_PATH are left out, and are taken from the variable as it is now. */
#define VALUE_LIBRARY ROOT_PREFIX "library>/"
#define VALUE_TERMINAL ROOT_PREFIX "terminal>" /* What decides the colours of the messages. */
#define VALUE_FOLDER ROOT_PREFIX "working folder>"
/* The name of a root follows, and the value is its real path. */
#define VALUE_ROOT ROOT_PREFIX "path of>/"
/* The names of two roots follow, and the value is where the first lies in the second. */
#define VALUE_NESTING ROOT_PREFIX "place of>/"
#define VALUE_SOURCE_PATH ROOT_PREFIX "source's path>"
#define VALUE_OUTPUT_PATH ROOT_PREFIX "output's path>"
#define VALUE_TOOL ROOT_PREFIX "tool>" /* How the tool is named, and where it is. */

/* The variables that only change how messages look. VALUE_TERMINAL covers them. */
#define COLOUR_VARIABLES "GCC_COLORS", "GCC_URLS", "TERM_URLS", "EDG_COLORS"
#define TERMINAL_VARIABLES "TERM", "COLORTERM", "COLUMNS", "NO_COLOR", "NOCOLOR"

/* Returns zero for a variable that is not set, or for a search or a path that finds nothing. */
struct hash tool_value_hash(struct arena *arena, const struct path_map *paths, const char *path);

/* Returns the reason for a miss that this value caused. */
struct pair tool_value_explain(struct arena *arena, const struct path_map *paths, const char *path);

/* Returns LD_PRELOAD without kcache's hook. */
const char *preloads_of_others(struct arena *arena);

/* Returns the folders of a list such as PATH. An empty part means the working folder. */
struct texts search_path_split(struct arena *arena, const char *variable);

/* Returns true for a variable that says only where to find things that are recorded by themselves,
 * where to put temporary files, or how to use memory and processors. */
bool variable_is_ignored(const char *name);
bool variable_is_locale(const char *name);

/* Lists the different words of a script, in byte order. */
bool script_words_read(struct arena *arena, const char *path, struct texts *words,
                       struct error *error);
