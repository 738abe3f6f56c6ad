/* The pool of worker processes, on the event loop.
 *
 * Normally: an order waits its turn, which comes first for the user with the fewest running, and
 * for what is not background work. It goes to an idle worker of the same affinity or to a new one,
 * relays that worker's questions, and ends with `on_job_result`. Idle workers are let go after a
 * while.
 *
 * On failure: a worker that cannot start, dies or runs out of time or memory ends its order with
 * `on_failure`, and no other. No callback runs inside a call to the pool.
 *
 * On stop: the workers are killed, and the pool's handles close as they go. Cancel orders first. */
#pragma once

#include "daemon/stream.h"

enum worker_reuse {
    WORKER_MUST_EXIT,
    WORKER_REUSABLE,
    WORKER_HAS_PCH, /* It is worth keeping through the pauses of somebody who edits and runs. */
};

struct pool_job {
    struct hash affinity; /* A worker only ever takes orders with the affinity of its first. */
    uid_t user;
    bool background;

    /* A worker is ready. Gives the submission, which says how much it may take. */
    const struct submission *(*on_start)(struct pool_job *job);
    void (*on_progress)(struct pool_job *job, uint64_t milliseconds); /* Often. May cancel it. */
    void (*on_file_request)(struct pool_job *job, const struct frame *file_request);
    /* These two end the order. The first says what is to become of the worker. */
    enum worker_reuse (*on_job_result)(struct pool_job *job, const struct frame *result);
    void (*on_failure)(struct pool_job *job, const struct error *error);

    struct worker *worker;
    bool wants_fresh; /* What earlier orders left in a worker has been in its way. */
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

/* Ends an order with no callback. If it is running, its worker is killed. */
void pool_cancel(struct pool *pool, struct pool_job *job);

/* Answers the order's last question. */
void pool_file_reply(struct pool_job *job, const struct frame *file_reply);

void pool_resize(struct pool *pool, size_t max);

/* 0 while it is queued. */
uint64_t job_pid(const struct pool_job *job);
struct numbers pool_pids(const struct pool *pool, struct arena *arena);
