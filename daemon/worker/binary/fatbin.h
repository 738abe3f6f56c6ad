/* Fatbins: nvcc's container for one source file's code, for several architectures. NVIDIA does not
 * document the layout; the tests check it against what nvcc makes. */
#pragma once

#include "daemon/worker/binary/container.h"

#define FATBIN_MAGIC "\x50\xed\x55\xba"

/* Appends a unit for each of the fatbins that lie end to end in `bytes`. False if one is torn. */
bool fatbins_read(struct arena *arena, struct bytes bytes, struct units *units);

/* Unpacked, and followed by a NUL. False if it is damaged. */
bool variant_unpack(struct arena *arena, const struct variant *variant, struct bytes *code);
