/* Reads fatbins, the containers in which nvcc keeps one source file's code for several
 * architectures. NVIDIA does not document the layout, so the tests check it against nvcc's
 * output. */
#pragma once

#include "lib/cuda/arch.h"
#include "proto/entry.h"

/* A variant is one source file's code for one architecture. For PTX, `arch.ptx_only` is set. */
struct variant {
    struct arch arch;
    struct bytes stored;
    enum packing {
        PACKING_NONE,
        PACKING_LZ4,
        PACKING_ZSTD,
    } packing;
    uint64_t size; /* The size after decompression. */
};

/* A unit holds all the variants of one source file. The first three members make it a list. */
struct fatbin_module {
    struct variant *items;
    size_t count, capacity;
    struct bytes with_lto; /* The whole fatbin, if it holds LTO IR. Only nvJitLink can read that. */
    /* The unit is an input of the device link that made a library or a program. */
    bool is_link_input;
};

struct units LIST_OF(struct fatbin_module);

#define FATBIN_MAGIC "\x50\xed\x55\xba"

/* Appends a unit for each of the consecutive fatbins in `bytes`. Returns false if a fatbin is
 * truncated or damaged. */
bool fatbins_read(struct arena *arena, struct bytes bytes, struct units *units);

/* Sets `code` to the decompressed code, followed by a NUL. Returns false if the variant is
 * damaged. */
bool variant_unpack(struct arena *arena, const struct variant *variant, struct bytes *code);
