/* Finds the device code in a file: PTX, a cubin, fatbins, or the ELF objects, libraries,
 * executables and archives that nvcc puts fatbins in. The file is only ever read as data. */
#pragma once

#include "binary/fatbin.h"

/* Reads the file's device code into `units`. An error's text is a predicate, such as "is cut
 * short", so the caller must put the file's name before it. */
bool container_read(struct arena *arena, struct bytes file, struct units *units,
                    struct error *error);

/* Returns the unit's best cubin for this GPU, or its best PTX if `ptx` is set. Returns NULL if the
 * GPU can run none. */
const struct variant *unit_choose(const struct fatbin_module *unit, unsigned gpu, bool ptx);

/* Lists the units' architectures without duplicates, such as "sm_80, sm_90, compute_90". */
const char *units_describe(struct arena *arena, const struct units *units);
