/* Finds the device code in a file: PTX, a cubin, fatbins, or the ELF objects, libraries,
 * executables and archives that nvcc puts fatbins in. The file is only ever read as data. */
#pragma once

#include "daemon/worker/binary/fatbin.h"

/* An error's text follows "the file": "is cut short". */
bool container_read(struct arena *arena, struct bytes file, struct units *units,
                    struct error *error);

/* The unit's best cubin, or best PTX, for this GPU. NULL if it can run none. */
const struct variant *unit_choose(const struct unit *unit, unsigned gpu, bool ptx);

/* "sm_80, sm_90, compute_90": each once. */
const char *units_describe(struct arena *arena, const struct units *units);
