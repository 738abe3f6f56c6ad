/* A lane is a thread with its own connection to the store, so that the loop never waits for a disk.
 *
 * Tasks run one at a time, in order; each one's `done` then runs on the loop, in the same order.
 * Between lane_submit and `done`, the loop must leave alone whatever `work` touches. A lane keeps
 * the loop alive only while it has tasks, so stopping is: submit no more, and let the loop end. */
#pragma once

#include "daemon/store/store.h"

#include <uv.h>

struct task {
    bool (*work)(struct task *task, struct store *store, struct error *error); /* On the lane. */
    void (*done)(struct task *task, const struct error *error); /* NULL if `work` succeeded. */

    struct error error;
    bool succeeded;
    struct task *prev, *next;
};

struct lane {
    struct store *store;
    uv_thread_t thread;
    uv_async_t wake;
    size_t outstanding; /* The loop's own. */

    uv_mutex_t lock; /* Guards the rest. */
    uv_cond_t arrived;
    struct task *waiting, *finished;
    bool closing;
};

/* Takes the store, and closes it in lane_release. The loop must run once more after that. */
bool lane_init(struct lane *lane, uv_loop_t *loop, struct store *store, struct error *error);
void lane_release(struct lane *lane);

void lane_submit(struct lane *lane, struct task *task);
