/* Finds the part of a request that a precompiled header can replace. That part is the prefix: the
 * directives at the start of the source, up to an #include. This module also handles the macros
 * whose values the prefix need not know. */
#pragma once

#include "proto/entry.h"

#define MAX_DEFINES 64

/* The lengths of a source's prefixes, in bytes. A prefix consists of whole lines. A length is 0 if
 * there is no such prefix. */
struct prefixes {
    /* This prefix ends after the last leading #include. */
    size_t whole;
    /* This prefix ends before the first quoted #include, whose file is likelier to be edited. */
    size_t system;
};

struct prefixes prefixes_find(const char *source);

/* A tunable define is a plain -DNAME=VALUE option, of the kind that an autotuner varies. */
struct tunable_define {
    const char *name, *value;
};
struct tunable_defines LIST_OF(struct tunable_define);

/* Returns the tunable defines in `options`. Sets `shape` to the options with the values of those
 * defines left out. */
struct tunable_defines defines_find(struct arena *arena, const struct texts *options,
                                    struct texts *shape);

/* Rebuilds the options from `shape`. `poisoned` has one bit for each tunable define. Using the
 * value of a poisoned define is a compile error, but code can still test whether the macro is
 * defined. */
struct texts defines_apply(struct arena *arena, const struct texts *shape,
                           const struct tunable_defines *defines, uint64_t poisoned);

/* defines_check returns directives that fail if a header has redefined a poisoned define.
 * defines_restore returns directives that give the poisoned defines their real values. */
const char *defines_check(struct arena *arena, const struct tunable_defines *defines,
                          uint64_t poisoned);
const char *defines_restore(struct arena *arena, const struct tunable_defines *defines,
                            uint64_t poisoned);
