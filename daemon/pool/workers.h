/* Runs jobs in a pool of worker processes. Call these functions on the event loop. No callback runs
 * inside any of them.
 *
 * Normally: a job waits in a queue. Jobs of the user with the fewest running jobs go first, and
 * foreground jobs go before background jobs. A job runs in an idle worker of the same affinity, or
 * in a new worker. The pool relays the worker's file requests, and ends the job with
 * `on_job_result`. Idle workers are killed after a while.
 *
 * On failure: if a worker cannot start, dies, or runs out of time or memory, its job ends with
 * `on_failure`. Other jobs are not affected.
 *
 * On stop: the workers are killed, and the pool's handles close as the workers exit. Cancel all
 * jobs before stopping the pool. */
#pragma once

#include "daemon/stream.h"

enum worker_reuse {
    WORKER_MUST_EXIT,
    WORKER_REUSABLE,
    /* The worker holds a precompiled header, so it is kept through the pauses while a user
     * edits. */
    WORKER_HAS_PCH,
};

struct pool_job {
    struct hash affinity; /* A worker takes only jobs with the affinity of its first job. */
    uid_t user;
    bool background;

    /* Runs when a worker is ready. Returns the submission, which also holds the job's time and
     * memory limits. */
    const struct submission *(*on_start)(struct pool_job *job);
    /* Runs often while the job is running, and may cancel the job. */
    void (*on_progress)(struct pool_job *job, uint64_t milliseconds);
    void (*on_file_request)(struct pool_job *job, const struct frame *file_request);
    /* Either of these two callbacks ends the job. on_job_result says whether to reuse the
     * worker. */
    enum worker_reuse (*on_job_result)(struct pool_job *job, const struct frame *result);
    void (*on_failure)(struct pool_job *job, const struct error *error);

    struct worker *worker;
    bool wants_fresh; /* The job needs a new worker, because it ran out of memory in a used one. */
    struct pool_job *prev, *next;
};

struct pool {
    uv_loop_t *loop;
    const char *program;
    size_t max;

    struct worker *workers;
    struct pool_job *queue;
    uv_timer_t turn;
};

void pool_start(struct pool *pool, uv_loop_t *loop, const char *program, size_t max);
void pool_stop(struct pool *pool);

void pool_submit(struct pool *pool, struct pool_job *job);

/* Ends a job with no callback. If the job is running, its worker is killed. */
void pool_cancel(struct pool *pool, struct pool_job *job);

/* Answers the job's latest file request. */
void pool_file_reply(struct pool_job *job, const struct frame *file_reply);

void pool_resize(struct pool *pool, size_t max);

/* Returns the pid of the job's worker, or 0 while the job is queued. */
uint64_t pool_job_pid(const struct pool_job *job);
struct numbers pool_pids(const struct pool *pool, struct arena *arena);
