/* What ends a wait before its event comes: a deadline, or the application's cancellation. */
#pragma once

#include "lib/base/error.h"

#include <stdint.h>

#define CANCEL_POLL_MILLISECONDS 100

/* Zeroed, it lets a wait go on for ever. */
struct wait_limit {
    uint64_t deadline; /* A reading of clock_microseconds, or 0. */
    int (*cancelled)(void *context);
    void *context;
};

#define WAIT_FOREVER (&(struct wait_limit){0})

/* How long to sleep before the next wait_may_continue, as poll takes it. */
int wait_milliseconds(const struct wait_limit *limit);

/* False, with STATUS_TIMEOUT or STATUS_CANCELLED, if the wait for `what` must end. */
bool wait_may_continue(const struct wait_limit *limit, const char *what, struct error *error);
