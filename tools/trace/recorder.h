/* Writes to the trace log, from inside a compiler's process. Any thread may call these functions,
 * and so may the child of a vfork. They leave errno as it was, and do nothing if there is no log.
 */
#pragma once

#include "tools/trace/trace_log.h"

#include <sys/stat.h>

/* Declares our_NAME, and exports it as NAME, so that the C library's headers never see it. */
#define REPLACE(type, name, ...)                                                                   \
    __attribute__((visibility("default"))) type our_##name(__VA_ARGS__) __asm__(#name);            \
    type our_##name(__VA_ARGS__)

/* The C library's own function of that name. */
#define NEXT(name)                                                                                 \
    ({                                                                                             \
        static void *_Atomic next_;                                                                \
        if (!next_)                                                                                \
            next_ = recorder_find_next(#name);                                                     \
        (__typeof__(&our_##name))next_;                                                            \
    })
void *recorder_find_next(const char *name);

/* What a process does in a compile. */
enum process_role {
    PROCESS_OTHER,
    PROCESS_SHELL,
    PROCESS_LINKER,
    PROCESS_WRAPPER,      /* ccache, or another program that stands in front of a compiler. */
    PROCESS_PREPROCESSOR, /* The host's compiler, which expands the macros of all code. */
    PROCESS_FRONT_END,    /* cudafe++ or cicc */
};

enum process_role recorder_role(void);

/* Returns NULL if this process is not traced. */
struct trace_log *recorder_log(void);

/* Records nothing more of this process, which must have one thread. */
void recorder_stop(void);

/* The path to give to the kernel for a path that the tool uses. It may be in `room`. */
const char *recorder_redirect(const char *path, char room[TRACE_PATH_BYTES]);

/* Returns false, and sets errno, if the tool may not write to the path. The path is relative to the
 * descriptor `folder`, and has been redirected. */
bool recorder_permits_write(int folder, const char *path);

/* Returns true if this process runs aside (trace_log.h), and the file is not its own. Such a
 * process may only read the file, and only if that changes nothing. */
bool recorder_must_leave(const char *path);
bool recorder_permits_read(int folder, const char *path);

void recorder_add(enum trace_event event, const char *text, bool exists);
void recorder_add_resolved(const char *path, const char *resolved);

/* Records a call on a path, which is relative to the descriptor `folder`. `failed` says whether the
 * call failed, and errno then says why. `fd` is the file that a TRACE_READ opened, or -1. */
void recorder_add_call(enum trace_event event, int folder, const char *path, bool failed, int fd);

/* Adds to the number of programs that must report their start. */
void recorder_count_launch(int amount);

/* Neither of these goes through a function that this library replaces. */
const char *recorder_getenv(const char *name);
int recorder_stat(int folder, const char *path, struct stat *status, int flags);
