/* Reads the files that nvcc and ptxas take with --options-file. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/error.h"

/* How deeply options files may name other options files. */
#define MAX_NESTED_OPTIONS_FILES 4

/* Splits at white space that is outside double quotes, and drops the quotes. A backslash protects
 * the character after it. */
struct texts option_words_split(struct arena *arena, const char *text);

/* Reads a regular file of at most 1 MiB as words. It never opens a pipe, whose content the tool
 * itself may still need. */
bool options_file_read(struct arena *arena, const char *path, struct texts *words,
                       struct error *error);
