/* The program's handles are the real NVRTC's own, and each has a shadow here.
 *
 * A compile that the cache serves leaves the real program uncompiled, and the shadow answers for
 * its results. For any question that the shadow cannot answer, the real program is compiled after
 * all, and answers from then on. So whatever is unusual behaves as NVRTC does, because it is NVRTC.
 *
 * As with NVRTC, any thread may use a program, but only one at a time. */
#pragma once

#include "client/hook/nvrtc/library.h"
#include "proto/entry.h"

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

enum program_state {
    PROGRAM_FRESH,
    PROGRAM_SERVED, /* The real program has not been compiled, but the application thinks it has. */
    PROGRAM_PASSED_ON,
};

struct hooked_program {
    word handle;
    struct nvrtc_library *library;
    enum program_state state;

    struct arena arena;
    const char *source, *name;
    struct header_list LIST_OF(kcache_header) headers;
    struct texts expressions, options;
    const char *unknown_call; /* One that came before the compile, and may have changed it. */

    kcache_artifact *artifact; /* NULL if what was served is a failure. */
    struct bytes log;          /* As NVRTC counts it, NULs and all. */
    UT_hash_handle hh;
};

/* A program that gets no shadow, for want of memory, is simply the real NVRTC's. */
void program_add(struct nvrtc_library *library, word handle, const char *source, const char *name,
                 int count, const char *const *texts, const char *const *names);
struct hooked_program *program_find(word handle);
void program_remove(struct hooked_program *program);
