/* Watches the process that adopted the daemon, so that the daemon never makes that process hang.
 *
 * A daemon that a client starts is an orphan, and becomes the child of process 1 or of a subreaper.
 * In a container that can be an ordinary program which waits until it has no children. Linux offers
 * no way to hide a child that has called exec, so the daemon exits instead, once it is all that
 * such a program waits for. All of this is read from /proc. */
#pragma once

#include "proto/entry.h"

#include <sys/types.h>

/* Zeroed, it has noted no ancestors. */
struct adoption {
    pid_t ancestors[32]; /* The client that started the daemon, its parent, and so on. */
    pid_t sibling;       /* Another child of the adoptive parent, when one was last found. */
};

enum adoption_state {
    ADOPTION_BY_INIT, /* The parent is the system's init, which need not be watched. */
    ADOPTION_HARMLESS,
    ADOPTION_LAST_CHILD, /* The parent led to the daemon's start, and may be polling for its end. */
    ADOPTION_AWAITED,    /* The parent is blocked in wait, and has no children but daemons. */
};

/* Call while the starter is still waiting for the daemon. */
void adoption_init(struct adoption *adoption, pid_t starter);

enum adoption_state adoption_check(struct adoption *adoption);
