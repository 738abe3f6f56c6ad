/* Tracks the NVRTC libraries that the application has loaded, of which there may be several. Any
 * thread may call these functions. */
#pragma once

#include "client/client.h"

#define EXPORTED __attribute__((visibility("default")))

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
    void *handle; /* Keeps the library loaded. */
    const void *base;
    const char *path;
    kcache_client *client; /* Made at the library's first compile. */
};

/* Returns the C library's dlsym, which the hook's own dlsym hides. */
typedef void *dlsym_function(void *handle, const char *name);
dlsym_function *libc_dlsym(void);

/* Returns the function that the hook's own function of this name hides. `*known` remembers it. */
void *libc_function(void **known, const char *name);

/* Returns the library that holds this function. Returns NULL if the function is the hook's own, or
 * if there are more than MAX_LIBRARIES. */
struct nvrtc_library *library_holding(const void *function);

/* Returns the library that the code at `caller` would be bound to without the hook, or NULL. */
struct nvrtc_library *library_linked_to(const void *caller);

/* Returns whether this code is in one of the tracked libraries. */
bool library_contains(const void *code);

struct nvrtc_library *library_at(size_t index);

int library_call(const struct nvrtc_library *library, const char *name, const word arguments[6]);

#define LIBRARY_CALL(library, name, ...) library_call(library, name, (const word[6]){__VA_ARGS__})
