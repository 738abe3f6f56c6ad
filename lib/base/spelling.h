/* Suggests a correction for a mistyped word. */
#pragma once

#include "lib/base/arena.h"

/* Returns "did you mean 'x'?" if one of `words` is close to `typed`. Otherwise returns "expected
 * one of: ...". */
const char *spelling_suggest(struct arena *arena, const char *typed, const struct texts *words);

/* Returns the number of letters that must be added, dropped or changed to turn `a` into `b`. Letter
 * case is ignored. */
size_t spelling_distance(const char *a, const char *b);
