/* The interface of a fuzz target: one function that takes arbitrary bytes. libFuzzer calls it, or
 * else the main in entry.c does. */
#pragma once

#include "lib/base/arena.h"

#include <stdlib.h>

/* `input` has no spare bytes after it, so that a sanitizer sees any read past its end. */
void target_run(struct arena *arena, struct bytes input);

#define REQUIRE(condition) ((condition) ? (void)0 : abort())
