/* Runs a program to its end, and keeps what it prints. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/error.h"

/* `words` starts with the program's path, and ends with NULL. Fails with STATUS_TOOLCHAIN if the
 * program ran and failed, and `output` is then still set. The program gets no input, and its stderr
 * is dropped. A NUL follows `output`. */
bool program_capture(struct arena *arena, const char *const *words, size_t limit,
                     struct bytes *output, struct error *error);
