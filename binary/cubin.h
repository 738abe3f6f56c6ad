/* Reads the architecture, the kernels and the variables of a cubin. NVIDIA documents none of this
 * layout, so the tests compare the results with what ptxas reports. Anything that does not parse is
 * left unknown. */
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

/* Returns false if the bytes are not a complete cubin. */
bool cubin_read(struct arena *arena, struct bytes bytes, struct cubin *cubin);

/* Opens any ELF file. The caller must call elf_end. The bytes are copied into the arena, because
 * libelf needs an aligned copy of its own. */
Elf *elf_open_copy(struct arena *arena, struct bytes bytes);
