/* Calls NVRTC directly in this process, to get the results that kcache's are compared with. */
#pragma once

#include "kcache.h"
#include "lib/base/arena.h"

struct plain_result {
    int status;
    const char *ptx, *log;
    struct bytes cubin, ltoir;
};

/* Compiles with the toolchain that kcache would use. The request's path is the program's name. If
 * the request has no source, the file at that path is read. With `toolkit`, the toolkit's headers
 * are added to the search path. The result lives in `arena`. */
struct plain_result plain_compile(struct arena *arena, const kcache_request *request, bool toolkit);

/* Works like plain_compile with `toolkit`, but leaves NVRTC's own cache on. */
struct plain_result plain_compile_cached(struct arena *arena, const kcache_request *request);

/* Returns the -I options for the toolkit's headers. */
struct texts plain_toolkit_options(struct arena *arena);
