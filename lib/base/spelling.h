/* Suggests a correction for a mistyped word. */
#pragma once

#include "lib/base/arena.h"

/* Returns "did you mean 'x'?" if one of `words` is close to `typed`. Otherwise returns "expected
 * one of: ...". */
const char *spelling_suggest(struct arena *arena, const char *typed, const struct texts *words);
