/* Fatbins: nvcc's container for one source file's code, for several architectures. NVIDIA does not
 * document the layout; the tests check it against what nvcc makes. */
#pragma once

#include "lib/cuda/arch.h"
#include "proto/entry.h"

/* One source file's code for one architecture. PTX has `ptx_only` set. */
struct variant {
    struct arch arch;
    struct bytes stored;
    enum packing {
        PACKING_NONE,
        PACKING_LZ4,
        PACKING_ZSTD,
    } packing;
    uint64_t size; /* Unpacked. */
};

struct unit LIST_OF(struct variant);

struct units LIST_OF(struct unit);

#define FATBIN_MAGIC "\x50\xed\x55\xba"

/* Appends a unit for each of the fatbins that lie end to end in `bytes`. False if one is torn. */
bool fatbins_read(struct arena *arena, struct bytes bytes, struct units *units);

/* Unpacked, and followed by a NUL. False if it is damaged. */
bool variant_unpack(struct arena *arena, const struct variant *variant, struct bytes *code);
