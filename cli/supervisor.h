/* Runs a program as a child that gets each signal exactly once.
 *
 * A signal that is sent to this process alone must be forwarded. One that is sent to the process
 * group, or to every process of a job, has reached the child already. The kernel does not say which
 * it was. So a witness, which is an idle process in the same group, reports whether it got the
 * signal too. */
#pragma once

#include "lib/base/child.h"

struct supervisor {
    struct child child;
    const char *program; /* The program's name, within this process's command line. */
    pid_t witness;
    int witness_fd;
};

/* Returns as child_fork does. The parent then calls child_await, and supervisor_release. */
pid_t supervisor_fork(struct supervisor *supervisor, const char *program);
void supervisor_release(struct supervisor *supervisor);
