/* Parses the command line of `kcache`. One table of flags drives both the parser and the help. */
#pragma once

#include "lib/base/arena.h"

#include <stdio.h>

enum flag {
    FLAG_ARCH = 1,
    FLAG_INCLUDE,
    FLAG_DEFINE,
    FLAG_KERNEL,
    FLAG_LABEL,
    FLAG_LTO,
    FLAG_CACHED_ONLY,
    FLAG_RAW,
    FLAG_COMPILER,
    FLAG_EMIT,
    FLAG_OUTPUT,
    FLAG_NAME,
    FLAG_SORT,
    FLAG_REVERSE,
    FLAG_LIMIT,
    FLAG_RESOURCES,
    FLAG_ALL,
    FLAG_TAG,
    FLAG_RELOCATABLE,
    FLAG_SKIP,
    FLAG_SUMMARY,
    FLAG_ENV,
    FLAG_JOBS,
    FLAG_SHARD,
    FLAG_DRY_RUN,
    FLAG_FROM_CACHE,
    FLAG_STRIP,
    FLAG_REPLACE,
    FLAG_DEPFILE,
    FLAG_REPAIR,
    FLAG_MAX_SIZE,
    FLAG_MAX_AGE,
    FLAG_PROMETHEUS,
    FLAG_ZERO,
    FLAG_SHARED,
    FLAG_SET,
    FLAG_JSON,
    FLAG_HELP,
    FLAG_COMPILER_OPTIONS, /* Not a flag: the words after "--" go to the compiler. */
    FLAG_PROGRAM, /* Not a flag: the first operand and all later words are a program to run. */
    FLAG_TOOL,    /* Not a flag: as FLAG_PROGRAM, but only if the first operand is nvcc or ptxas. */
    FLAG_COUNT,
};

#define TAKES(flag) ((uint64_t)1 << FLAG_##flag)

struct arguments {
    struct texts operands;
    /* The values given for each flag. A switch gets an empty value each time it is given. */
    struct texts values[FLAG_COUNT];
    /* The compiler's options, in the order given: -I, -D and the words after "--". */
    struct texts compiler;
};

/* `accepted` is a set of TAKES bits. On failure, `problem` is set to a message for the user. */
bool arguments_parse(struct arena *arena, const struct texts *words, uint64_t accepted,
                     struct arguments *arguments, const char **problem);

const char *flag_name(enum flag flag);

/* Prints a line of help for each accepted flag. */
void arguments_describe(FILE *stream, uint64_t accepted);

static inline bool flag_is_set(const struct arguments *arguments, enum flag flag)
{
    return arguments->values[flag].count > 0;
}

/* Returns the last value that was given for the flag, or NULL. */
static inline const char *flag_value(const struct arguments *arguments, enum flag flag)
{
    const struct texts *values = &arguments->values[flag];
    return values->count ? values->items[values->count - 1] : NULL;
}
