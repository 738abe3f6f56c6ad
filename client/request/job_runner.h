/* A job runner does a job in the caller's own process tree, while the caller holds the job's lease.
 * It works in short steps, so that the batch can renew the lease and serve other requests. */
#pragma once

#include "client/plan/plan.h"

enum run_state {
    RUN_BUSY,
    RUN_STOPPED, /* A signal has stopped the job, so its lease should pass on. */
    RUN_DONE,
};

struct job_runner {
    /* Starts the job if need be, and waits for it for at most `milliseconds`. With RUN_DONE, it has
     * set `result`. It may be called again after that. */
    enum run_state (*step)(struct job_runner *runner, const struct plan *plan, int milliseconds);
    /* Ends the job and frees the runner. NULL if the runner belongs to the batch's caller. */
    void (*release)(struct job_runner *runner);
    /* The job is one long step, so another thread must renew the lease meanwhile. */
    bool blocks;
    struct job_result result;
};
