/* The NVRTC libraries that the program itself has loaded. There may be several. Any thread. */
#pragma once

#include "client/client.h"

#define MAX_LIBRARIES 4

/* Every NVRTC function takes at most six integers or pointers, and returns an nvrtcResult. */
typedef uintptr_t word;
typedef int nvrtc_function(word, word, word, word, word, word);

enum {
    NVRTC_SUCCESS = 0,
    NVRTC_ERROR_COMPILATION = 6,
    NVRTC_ERROR_NAME_EXPRESSION_NOT_VALID = 10,
    NVRTC_ERROR_INTERNAL_ERROR = 11,
};

struct nvrtc_library {
    size_t index;
    void *handle; /* Keeps it loaded. */
    const void *base;
    const char *path;
    kcache_client *client; /* Made at its first compile. */
};

/* The C library's dlsym, which this library hides. */
typedef void *dlsym_function(void *handle, const char *name);
dlsym_function *libc_dlsym(void);

/* The one that holds this function. NULL if that is our own, or if there are too many. */
struct nvrtc_library *library_holding(const void *function);

/* The one that code at `caller` would have been bound to, were it not for us. NULL if none is. */
struct nvrtc_library *library_linked_to(const void *caller);

/* Whether this code is in one of them. */
bool library_contains(const void *code);

struct nvrtc_library *library_at(size_t index);

int library_call(const struct nvrtc_library *library, const char *name, const word arguments[6]);

#define LIBRARY_CALL(library, name, ...) library_call(library, name, (const word[6]){__VA_ARGS__})
