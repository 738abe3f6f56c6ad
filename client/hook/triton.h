/* Starts kcache's Python module for Triton in a process that imports Triton. A process that never
 * imports Triton runs none of kcache's Python, and no variable of Python's is changed. */
#pragma once

#include "client/hook/nvrtc/library.h"
#include "lib/base/hash.h"

/* Python looks this function up when it imports Triton's extension module. */
#define TRITON_INIT_FUNCTION "PyInit_libtriton"

/* Stands in for Python's dlsym of TRITON_INIT_FUNCTION, which holds the interpreter's lock. */
void *triton_lookup(void *handle, const char *name);

/* The Python module calls the functions below. They are private to this release. */

/* Logs and counts a compile that Triton runs without the cache. Returns false if cached-only mode
 * forbids the compile. */
EXPORTED bool kcache_hook_triton_bypass(const char *kernel, const char *kind, const char *detail);

/* Gets the hash of a file's content, as text. Returns false if the file cannot be read. */
EXPORTED bool kcache_hook_file_id(const char *path, struct hash_text *id);
