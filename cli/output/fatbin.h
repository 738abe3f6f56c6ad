/* Packs the code of one module, for several architectures, into a fatbin. NVIDIA's nvFatbin library
 * writes the format. */
#pragma once

#include "cli/command.h"

struct fatbin_part {
    const struct artifact *artifact;
    const struct image *image;
};
struct fatbin_parts LIST_OF(struct fatbin_part);

/* The fatbin gets each cubin, the PTX of each part that has no cubin, and the newest PTX that later
 * GPUs can run. Warns if there is no such PTX. The result lives in the command's arena. */
bool fatbin_make(struct command *command, const struct fatbin_parts *parts, struct bytes *fatbin,
                 struct error *error);
