/* Loads a toolchain's shared libraries (NVRTC or nvJitLink) into a worker. A worker loads one
 * toolchain, once, and keeps it loaded. */
#pragma once

#include "proto/messages.h"

struct library_symbol {
    const char *name;
    size_t offset;        /* The offset of the function pointer in the caller's table. */
    const char *old_name; /* The function's name in older releases, or NULL. */
    bool optional;
};

/* Loads the submission's library, and checks that it is the build that the client saw. Then fills
 * `table` with the imported functions, and applies the sandbox. `imports` ends with a zeroed
 * row. */
bool library_open(const struct submission *submission, const struct library_symbol *imports,
                  void *table, struct error *error);

/* NVRTC and nvJitLink both return each output through a pair of functions, which return 0 for
 * success. */
struct output {
    int (*size)(void *handle, size_t *size);
    int (*get)(void *handle, void *data);
};

/* Copies an output into the arena. The result is empty if there is no such output, or if `handle`
 * is NULL. The data is followed by a NUL that the size does not count. */
struct bytes output_take(struct arena *arena, void *handle, struct output output);
