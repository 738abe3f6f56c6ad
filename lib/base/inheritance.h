/* What a process inherits from its starter and cannot shed: hard resource limits, its niceness and
 * its mounts. A daemon tells its clients what it has inherited, so that they are not bound by it.
 */
#pragma once

#include "lib/base/arena.h"

struct resource_limit {
    uint64_t resource; /* The index in this module's table, which only grows. */
    uint64_t value;
};

struct inheritance {
    /* Only the hard limits that are low enough to fail a compile or a write to the store. */
    struct resource_limits LIST_OF(struct resource_limit) limits;
    uint64_t niceness; /* 0 unless it is positive. */
    uint64_t mounts;   /* Identifies the mount namespace, or 0 if that is unknown. */
};

/* Of this process. */
struct inheritance inheritance_measure(struct arena *arena);
uint64_t inheritance_mounts(void);

/* Undoes what needs no privilege to undo: soft limits, affinity and the scheduling policy. */
void inheritance_shed(void);

/* Whether `a` has a limit that is lower than the same limit of `b`. */
bool inheritance_is_tighter(const struct inheritance *a, const struct inheritance *b);

/* The limits and the niceness, in the shell's words: "ulimit -v 300000, nice 19". Or "". */
const char *inheritance_describe(struct arena *arena, const struct inheritance *inheritance);

/* Identifies the file at a path, to tell whether two processes see the same one. 0 if none is. */
uint64_t inheritance_file_id(const char *path);
