/* NVRTC called directly, in this process: what kcache is compared with. */
#pragma once

#include "kcache.h"
#include "lib/base/arena.h"

struct plain_result {
    int status;
    const char *ptx, *log;
    struct bytes cubin, ltoir;
};

/* Uses the toolchain that kcache would. The request's path is the program's name, and is read if it
 * has no source. With `toolkit`, the toolkit's headers are added to the search path. */
struct plain_result plain_compile(struct arena *arena, const kcache_request *request, bool toolkit);

/* The same with the toolkit's headers, and with NVRTC's own cache left on. */
struct plain_result plain_compile_cached(struct arena *arena, const kcache_request *request);

/* The -I options for the toolkit's headers. */
struct texts plain_toolkit_options(struct arena *arena);
