/* Measures the restrictions that a process inherits from its parent and cannot undo: hard resource
 * limits, niceness and the mount namespace. A daemon reports its restrictions to its clients, so
 * that a less restricted client can avoid being bound by them. */
#pragma once

#include "lib/base/arena.h"

struct resource_limit {
    /* An index into the table in inheritance.c, whose rows are only ever appended. */
    uint64_t resource;
    uint64_t value;
};

struct inheritance {
    /* Only the hard limits that are low enough to fail a compile or a write to the store. */
    struct resource_limits LIST_OF(struct resource_limit) limits;
    uint64_t niceness; /* The nice value if it is positive, and otherwise 0. */
    uint64_t mounts;   /* The id of the mount namespace, or 0 if it is unknown. */
};

/* These functions measure the calling process. */
struct inheritance inheritance_measure(struct arena *arena);
uint64_t inheritance_mounts(void);

/* Resets the inherited settings that need no privilege to reset: soft limits, CPU affinity and the
 * scheduling policy. */
void process_limits_reset(void);

/* Returns true if any limit of `a` is lower than the same limit of `b`. */
bool inheritance_is_tighter(const struct inheritance *a, const struct inheritance *b);

/* Describes the limits and the niceness as shell commands, such as "ulimit -v 300000, nice 19".
 * Returns "" if there is nothing to describe. */
const char *inheritance_describe(struct arena *arena, const struct inheritance *inheritance);

/* Returns an id for the file at `path`, or 0 if there is no such file. Two processes compare ids to
 * learn whether they see the same file. */
uint64_t inheritance_file_id(const char *path);
