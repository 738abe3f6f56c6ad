/* Gives the toolkit's 64-bit integers the types that they have under nvcc.
 *
 * Under nvcc, a few of the toolkit's headers include <stdint.h>, where int64_t is `long`. Under
 * NVRTC they declare it themselves, as `long long`. A rewritten compile reads those headers with
 * `long` in that place, so that they agree with kcache's <stdint.h> and with the objects that nvcc
 * makes. */
#pragma once

#include "lib/base/arena.h"

bool header_declares_integers(const char *path);

/* Returns a copy of such a header, of the same size, in which those types are `long`. */
struct bytes header_narrow_integers(struct arena *arena, struct bytes text);
