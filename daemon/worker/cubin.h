/* Reads what a cubin says of itself. NVIDIA documents none of this layout: the tests compare it
 * with what ptxas reports, and whatever does not parse is left unknown. */
#pragma once

#include "proto/entry.h"

struct cubin {
    unsigned arch; /* 90 for sm_90. */
    bool relocatable;
    struct symbols kernels;
    struct symbols variables;
};

/* False if the bytes are not a whole cubin. */
bool cubin_read(struct arena *arena, struct bytes bytes, struct cubin *cubin);
