/* A fuzz target is one function over any bytes. libFuzzer drives it, or else replay.c does. */
#pragma once

#include "lib/base/arena.h"

#include <stdlib.h>

/* `input` is exactly as large as it says, so that a sanitizer sees any read past it. */
void target_run(struct arena *arena, struct bytes input);

#define REQUIRE(condition) ((condition) ? (void)0 : abort())
