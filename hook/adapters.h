/* Starts kcache's adapter for a framework, which is a Python module, in a process that imports that
 * framework. Any other process runs none of kcache's Python, and no variable of Python's is
 * changed.
 */
#pragma once

#include "hook/nvrtc/library.h"
#include "lib/base/hash.h"

/* Python looks up a function with this prefix when it imports an extension module. */
#define PYTHON_INIT_PREFIX "PyInit_"

/* Stands in for Python's dlsym of such a function, which holds the interpreter's lock. */
void *python_module_lookup(void *handle, const char *name);

/* The adapters call the functions below. They are private to this release. */

/* Logs and counts a compile that `tool` runs without the cache. */
EXPORTED void kcache_hook_bypass(const char *tool, const char *title, const char *kind,
                                 const char *detail);

/* Returns true in cached-only mode, and then counts a failed compile of that layer. */
EXPORTED bool kcache_hook_refuse(const char *tool);

/* Gets the hash of a file's content, as text. Returns false if the file cannot be read. */
EXPORTED bool kcache_hook_file_id(const char *path, struct hash_text *id);
