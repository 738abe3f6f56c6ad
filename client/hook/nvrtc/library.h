/* The NVRTC libraries that the program itself has loaded. There may be several. Any thread. */
#pragma once

#include "client/client.h"

#define MOST_REALS 4

/* Every NVRTC function takes at most six integers or pointers, and returns an nvrtcResult. */
typedef uintptr_t word;
typedef int real_function(word, word, word, word, word, word);

enum {
    NVRTC_SUCCESS = 0,
    NVRTC_ERROR_COMPILATION = 6,
    NVRTC_ERROR_NAME_EXPRESSION_NOT_VALID = 10,
    NVRTC_ERROR_INTERNAL_ERROR = 11,
};

struct real {
    size_t index;
    void *handle; /* Keeps it loaded. */
    const void *base;
    const char *path;
    kcache_client *client; /* Made at its first compile. */
};

/* The C library's dlsym, which this library hides. */
typedef void *dlsym_function(void *handle, const char *name);
dlsym_function *real_dlsym(void);

/* The one that holds this function. NULL if that is our own, or if there are too many. */
struct real *real_holding(const void *function);

/* The one that code at `caller` would have been bound to, were it not for us. NULL if none is. */
struct real *real_linked_to(const void *caller);

/* Whether this code is in one of them. */
bool real_contains(const void *code);

struct real *real_at(size_t index);

int real_call(const struct real *real, const char *name, const word arguments[6]);

#define REAL_CALL(real, name, ...) real_call(real, name, (const word[6]){__VA_ARGS__})
