/* Parses and formats the names of GPU architectures, and decides which code runs on which GPU. */
#pragma once

#include "lib/base/error.h"

struct arch {
    unsigned number; /* 90 for compute capability 9.0. */
    char suffix;     /* 'a' for this GPU alone, 'f' for its family, or 0. */
    bool ptx_only;   /* True for compute_90, and false for sm_90. */
};

struct arch_text {
    char text[24];
};

/* Accepts sm_90, sm90, 90, 9.0 and compute_90, with or without a suffix, in any letter case. */
bool arch_parse(const char *text, struct arch *arch, struct error *error);

/* Returns NVRTC's spelling of the architecture, which the protocol and the store also use. */
struct arch_text arch_format(struct arch arch);

/* Returns true if a GPU of compute capability `gpu` can run the code. The code is PTX if
 * `code.ptx_only` is set, and otherwise a cubin. All of NVIDIA's compatibility rules are in this
 * function. */
bool arch_runs(struct arch code, unsigned gpu);

/* Ranks how well the code suits a GPU. The rank is 0 if the GPU cannot run the code. Any cubin
 * ranks above any PTX, and a newer architecture ranks above an older one. */
unsigned arch_rank(struct arch code, unsigned gpu);

/* An entry that names no GPU has one of these in place of an architecture. */
#define ARCH_HOST "host"
#define ARCH_ANY "any"
#define ARCH_DEFAULT "default" /* The call leaves the choice to the tool. */
#define ARCH_SEVERAL "several" /* The call names too many to list. */
bool arch_is_neutral(const char *text);

/* This joins the architectures of an entry that has several. */
#define ARCH_SEPARATOR ","
