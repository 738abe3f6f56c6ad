/* A lane is a thread with its own connection to the store, so that the loop never waits for a disk.
 *
 * Tasks run one at a time, in order; each one's `done` then runs on the loop, in the same order.
 * Between db_thread_submit and `done`, the loop must leave alone whatever `work` touches. A lane
 * keeps the loop alive only while it has tasks, so stopping is: submit no more, and let the loop
 * end. */
#pragma once

#include "daemon/store/store.h"

#include <uv.h>

struct task {
    bool (*work)(struct task *task, struct store *store,
                 struct error *error);                          /* On the lane, or NULL. */
    void (*done)(struct task *task, const struct error *error); /* NULL if `work` succeeded. */

    struct error error;
    bool succeeded;
    bool reopened;
    struct task *prev, *next;
};

struct db_thread {
    struct store *store;
    uv_thread_t handle;
    uv_async_t wake;

    /* The loop's own. */
    size_t outstanding;
    /* Set on the lane of the first connection, before it starts. Entries have left the store. */
    void (*on_reopened)(struct db_thread *thread);
    struct store_health health; /* On that lane, as of the latest task. */

    uv_mutex_t lock; /* Guards the rest. */
    uv_cond_t arrived;
    struct task *waiting, *finished;
    struct store_health latest;
    bool closing;
};

/* Borrows the store. The loop must run once more after lane_release. */
bool db_thread_init(struct db_thread *thread, uv_loop_t *loop, struct store *store,
                    struct error *error);
void db_thread_release(struct db_thread *thread);

void db_thread_submit(struct db_thread *thread, struct task *task);
