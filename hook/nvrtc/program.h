/* Keeps the hook's record, a hooked program, for each nvrtcProgram that the application creates.
 * The application's handles are NVRTC's own.
 *
 * When the cache serves a compile, NVRTC's program stays uncompiled, and the hooked program
 * supplies the results. If the application asks something that the hooked program cannot answer,
 * NVRTC compiles its program after all, and answers from then on. So any unusual call behaves
 * exactly as it does without the hook.
 *
 * As with NVRTC, any thread may use a program, but only one thread at a time. */
#pragma once

#include "hook/nvrtc/library.h"
#include "lib/base/table.h"
#include "proto/entry.h"

enum program_state {
    PROGRAM_FRESH,
    PROGRAM_SERVED, /* The cache served the compile, and NVRTC's program is uncompiled. */
    PROGRAM_BYPASSED,
};

struct hooked_program {
    word handle;
    struct nvrtc_library *library;
    enum program_state state;

    struct arena arena;
    const char *source, *name;
    struct header_list LIST_OF(kcache_header) headers;
    struct texts expressions, options;
    /* A function that was called before the compile, and may affect the compile. */
    const char *unknown_call;

    kcache_artifact *artifact; /* NULL if a failed compile was served. */
    struct bytes log;          /* The log at the size that NVRTC reports, NULs included. */
    struct table_link link;
};

/* Records a new program. If memory runs out, the program is not hooked, and its calls go straight
 * to NVRTC. */
void program_add(struct nvrtc_library *library, word handle, const char *source, const char *name,
                 int count, const char *const *texts, const char *const *names);
struct hooked_program *program_find(word handle);
void program_remove(struct hooked_program *program);
