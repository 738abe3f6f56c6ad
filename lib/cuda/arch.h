/* GPU architectures: how people spell them, and whose code runs where. */
#pragma once

#include "lib/base/error.h"

struct arch {
    unsigned number; /* 90 for compute capability 9.0. */
    char suffix;     /* 'a' for this GPU alone, 'f' for its family, or 0. */
    bool ptx_only;   /* compute_90 rather than sm_90. */
};

struct arch_text {
    char text[24];
};

/* Takes sm_90, sm90, 90, 9.0 and compute_90, with or without a suffix, in any letter case. */
bool arch_parse(const char *text, struct arch *arch, struct error *error);

/* NVRTC's spelling, which is the one on the wire and in the store. */
struct arch_text arch_format(struct arch arch);

/* Whether a GPU of this compute capability runs the code: PTX if `code.ptx_only` is set, and
 * otherwise a cubin. All of NVIDIA's compatibility rules are in this function. */
bool arch_runs(struct arch code, unsigned gpu);

/* How well the code serves a GPU: 0 is not at all, any cubin beats any PTX, and newer beats older.
 */
unsigned arch_rank(struct arch code, unsigned gpu);
