/* The command line, read by one table of flags that also makes the help. */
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
    FLAG_EMIT,
    FLAG_OUTPUT,
    FLAG_NAME,
    FLAG_SORT,
    FLAG_REVERSE,
    FLAG_LIMIT,
    FLAG_ALL,
    FLAG_TAG,
    FLAG_RELOCATABLE,
    FLAG_SUMMARY,
    FLAG_ENV,
    FLAG_JOBS,
    FLAG_SHARD,
    FLAG_DRY_RUN,
    FLAG_FROM_CACHE,
    FLAG_STRIP,
    FLAG_DEPFILE,
    FLAG_REPAIR,
    FLAG_MAX_SIZE,
    FLAG_MAX_AGE,
    FLAG_PROMETHEUS,
    FLAG_SHARED,
    FLAG_SET,
    FLAG_JSON,
    FLAG_HELP,
    FLAG_PASSED,  /* Everything after "--" is for the compiler. */
    FLAG_PROGRAM, /* Everything from the first operand on is another program's. */
    FLAG_COUNT,
};

#define TAKES(flag) ((uint64_t)1 << FLAG_##flag)

struct arguments {
    struct texts operands;
    struct texts values[FLAG_COUNT]; /* For a switch, one item each time that it is given. */
    struct texts compiler;           /* -I, -D and what follows "--", in their order. */
};

/* `accepted` is a set of TAKES. On failure, `problem` is what to tell the user. */
bool arguments_parse(struct arena *arena, const struct texts *words, uint64_t accepted,
                     struct arguments *arguments, const char **problem);

void arguments_describe(FILE *stream, uint64_t accepted);

static inline bool flag_is_set(const struct arguments *arguments, enum flag flag)
{
    return arguments->values[flag].count > 0;
}

/* The last value given, or NULL. */
static inline const char *flag_value(const struct arguments *arguments, enum flag flag)
{
    const struct texts *values = &arguments->values[flag];
    return values->count ? values->items[values->count - 1] : NULL;
}
