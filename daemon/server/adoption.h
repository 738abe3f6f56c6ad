/* Watches the process that adopted the daemon, so that the daemon never makes that process hang.
 *
 * A daemon that a client starts is an orphan, and becomes the child of process 1 or of a subreaper.
 * In a container, that parent can be an ordinary program which waits until it has no children.
 * Linux offers no way to hide a child that has called exec. So the daemon exits once it is the only
 * child that such a program waits for. This module reads all that it needs from /proc. */
#pragma once

#include "proto/entry.h"

#include <sys/types.h>

/* A zeroed struct is valid, and lists no ancestors. */
struct adoption {
    pid_t ancestors[32]; /* The client that started the daemon, its parent, and so on. */
    pid_t sibling;       /* The other child of the adoptive parent that was last found. */
};

enum adoption_state {
    ADOPTION_BY_INIT, /* The parent is the system's init, which need not be watched. */
    ADOPTION_HARMLESS,
    ADOPTION_LAST_CHILD, /* The parent is in `ancestors`, and may poll for the daemon's exit. */
    ADOPTION_AWAITED,    /* The parent is blocked in wait, and has no children but daemons. */
};

/* Records the ancestors of the starter, which is the client that started the daemon. Call this
 * while the starter is still waiting for the daemon. */
void adoption_init(struct adoption *adoption, pid_t starter);

enum adoption_state adoption_check(struct adoption *adoption);
