/* The part of a request that a precompiled header can stand for: the directives that its source
 * starts with, as far as an #include, and the macros that they need not know the values of. */
#pragma once

#include "proto/entry.h"

#define MAX_DEFINES 64

/* Lengths in bytes, of whole lines. 0 if there is no such prefix. */
struct prefixes {
    size_t whole;  /* To the last #include. */
    size_t system; /* To the last before the first quoted one, which is likelier to be edited. */
};

struct prefixes prefixes_find(const char *source);

/* A plain -DNAME=VALUE, of the kind that an autotuner varies. */
struct tunable_define {
    const char *name, *value;
};
struct tunable_defines LIST_OF(struct tunable_define);

/* Sets `shape` to the options with the value of each knob left out. */
struct tunable_defines defines_find(struct arena *arena, const struct texts *options,
                                    struct texts *shape);

/* The options again. Each knob in `poisoned`, a bit for each, is defined so that to use its value
 * is an error; whether it is defined can still be asked. */
struct texts defines_apply(struct arena *arena, const struct texts *shape,
                           const struct tunable_defines *defines, uint64_t poisoned);

/* Directives that fail unless those knobs are still poisoned, and ones that give them values. */
const char *defines_check(struct arena *arena, const struct tunable_defines *defines,
                          uint64_t poisoned);
const char *defines_restore(struct arena *arena, const struct tunable_defines *defines,
                            uint64_t poisoned);
