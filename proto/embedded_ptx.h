/* Finds the PTX that is inside other compiled code. */
#pragma once

#include "lib/base/arena.h"

/* With -G or -lineinfo, a cubin holds the text of its PTX for the debugger. Returns a copy in which
 * that text is zeros, or the bytes themselves if they are not such a cubin. */
struct bytes cubin_blank_ptx(struct arena *arena, struct bytes cubin);

enum fatbin_content {
    FATBIN_NONE,
    FATBIN_WITHOUT_PTX,
    FATBIN_WITH_PTX,
};

/* Looks for fatbins anywhere in the bytes, as in a host object. */
enum fatbin_content fatbins_scan(struct bytes bytes);
