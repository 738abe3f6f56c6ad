/* Reads what a cubin says of itself. NVIDIA documents none of this layout: the tests compare it
 * with what ptxas reports, and whatever does not parse is left unknown. */
#pragma once

#include "lib/cuda/arch.h"
#include "proto/entry.h"

#include <libelf.h>

#define MACHINE_CUDA 190

struct cubin {
    struct arch arch;
    bool relocatable;
    struct symbols kernels;
    struct symbols variables;
};

/* False if the bytes are not a whole cubin. */
bool cubin_read(struct arena *arena, struct bytes bytes, struct cubin *cubin);

/* Any ELF file, for the caller to elf_end. libelf wants a copy that is aligned, and its own. */
Elf *elf_borrow(struct arena *arena, struct bytes bytes);
