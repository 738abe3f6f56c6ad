/* Lets a process stand in for its child, so that the process's parent cannot tell the two apart. */
#pragma once

#include <signal.h>
#include <stdbool.h>

enum {
    EXIT_CANNOT_RUN = 126,
    EXIT_NO_SUCH_PROGRAM = 127,
    EXIT_SIGNALLED = 128,
};

struct child {
    pid_t pid;
    bool stopped, ended;
    int status; /* As from waitpid, once the child has ended. */

    /* If set, this is asked about each signal that arrives. It returns true if the child has got
     * the signal too, so that it need not be forwarded. */
    bool (*has_got)(struct child *child, int signal_number);
    sigset_t held, mask_before;
    void (*on_child_before)(int);
};

/* Forks, and returns as fork does. The parent's signals are held until child_release, and the child
 * is killed if the parent dies. The process must have one thread. */
pid_t child_fork(struct child *child);

/* Waits until the child ends, or for at most `milliseconds` if that is not -1. It forwards the
 * signals that other processes send. Signals from the terminal reach the child directly. */
void child_await(struct child *child, int milliseconds);

/* Gives the parent its signals back. */
void child_release(struct child *child);

/* Returns the child's exit status, or dies of the signal that killed the child. That way a shell
 * can tell when Ctrl-C ended the program. */
int exit_status_propagate(int status);
