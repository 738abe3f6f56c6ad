/* Reads the files that nvcc and ptxas take with --options-file. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/error.h"

/* How deeply options files may name other options files, and how many one command may read. A few
 * small files could otherwise expand without bound. */
#define MAX_NESTED_OPTIONS_FILES 4
#define MAX_OPTIONS_FILES 64

/* Splits at white space that is outside any pair of the characters in `quotes`, and drops those.
 * Except between single quotes, a backslash protects the character after it. */
struct texts option_words_split(struct arena *arena, const char *text, const char *quotes);

/* Reads a regular file of at most 1 MiB as words. It never opens a pipe, whose content the tool
 * itself may still need. */
bool options_file_read(struct arena *arena, const char *path, struct texts *words,
                       struct error *error);
