/* Suggestions for a word that was mistyped. */
#pragma once

#include "lib/base/arena.h"

/* "did you mean 'x'?" if one of the words is near, or else "expected one of: ..." */
const char *spelling_suggest(struct arena *arena, const char *typed, const struct texts *words);
