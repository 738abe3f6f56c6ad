/* Splits the lists that nvcc accepts ("a,b") where NVRTC accepts a single value. Each function
 * appends NVRTC's options to `options`. */
#pragma once

#include "lib/base/arena.h"

/* `flag` is "D" or "U". A backslash is dropped before a comma, and before a quote
 * outside a string. A definition that nvcc would take for several is also appended to `unsplit`. */
void definitions_push(struct arena *arena, struct texts *options, const char *flag,
                      const char *list, struct texts *unsplit);

/* Each option is `flag` followed by a path. A path that exists may hold commas. */
void paths_push(struct arena *arena, struct texts *options, const char *flag, const char *list);

void ptxas_options_push(struct arena *arena, struct texts *options, const char *list);
void front_end_options_push(struct arena *arena, struct texts *options, const char *list);

/* Splits the value of -Xcompiler into the host compiler's words. */
struct texts host_words_split(struct arena *arena, const char *list);
