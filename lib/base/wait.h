/* Limits a blocking wait by a deadline, or by the application's cancellation callback. */
#pragma once

#include "lib/base/error.h"

#include <stdint.h>

#define CANCEL_POLL_MILLISECONDS 100

/* A zeroed wait_limit never ends a wait. */
struct wait_limit {
    uint64_t deadline; /* A reading of clock_microseconds, or 0 for no deadline. */
    int (*cancelled)(void *context);
    void *context;
};

#define WAIT_FOREVER (&(struct wait_limit){0})

/* Returns how long the caller may sleep before it calls wait_may_continue, as a timeout for
 * poll. */
int wait_milliseconds(const struct wait_limit *limit);

/* Fails with STATUS_TIMEOUT or STATUS_CANCELLED if the wait must end. `what` names the thing waited
 * for in the error message. */
bool wait_may_continue(const struct wait_limit *limit, const char *what, struct error *error);
