/* The toolchain's shared libraries. A worker opens one toolchain, once, and keeps it. */
#pragma once

#include "proto/messages.h"

struct import {
    const char *name;
    size_t offset;        /* Of the function pointer, in the caller's table. */
    const char *old_name; /* Or NULL. */
    bool optional;
};

/* Opens the submission's library, having made sure that it is the build that the client saw, and
 * fills `table` and confines the process. `imports` ends with a zeroed row. */
bool library_open(const struct submission *submission, const struct import *imports, void *table,
                  struct error *error);

/* NVRTC and nvJitLink both give each result by a pair of functions, which return 0 for success. */
struct output {
    int (*size)(void *handle, size_t *size);
    int (*get)(void *handle, void *data);
};

/* Empty if there is none, or no handle. Followed by a NUL that the size does not count. */
struct bytes output_take(struct arena *arena, void *handle, struct output output);
