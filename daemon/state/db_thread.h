/* A database thread runs tasks on its own connection to the store, so that the event loop never
 * waits for a disk. Call these functions on the loop.
 *
 * Tasks run one at a time, in order. Each task's `done` then runs on the loop, in the same order.
 * Between db_thread_submit and `done`, the loop must not touch anything that `work` uses. A
 * database thread keeps the loop alive only while it has tasks. To stop it, submit no more tasks
 * and let the loop end. */
#pragma once

#include "daemon/store/store.h"

#include <uv.h>

struct task {
    /* Runs on the database thread. May be NULL. */
    bool (*work)(struct task *task, struct store *store, struct error *error);
    /* Runs on the loop. `error` is NULL if `work` succeeded. */
    void (*done)(struct task *task, const struct error *error);

    struct error error;
    bool succeeded;
    bool reopened;
    struct task *prev, *next;
};

struct db_thread {
    struct store *store;
    uv_thread_t handle;
    uv_async_t wake;

    /* Only the loop changes these members. */
    size_t outstanding;
    /* Runs after the store has been reopened, when entries may have been lost. Set it only for the
     * thread with the first connection, before that thread starts. */
    void (*on_reopened)(struct db_thread *thread);
    struct store_health health; /* As of the latest task, if `on_reopened` is set. */

    uv_mutex_t lock; /* Guards the members below. */
    uv_cond_t arrived;
    struct task *waiting, *finished;
    struct store_health latest;
    bool closing;
};

/* The thread borrows the store. The loop must run once more after db_thread_release. */
bool db_thread_init(struct db_thread *thread, uv_loop_t *loop, struct store *store,
                    struct error *error);
void db_thread_release(struct db_thread *thread);

void db_thread_submit(struct db_thread *thread, struct task *task);
