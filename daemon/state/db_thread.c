#include "daemon/state/db_thread.h"

#include "daemon/log.h"
#include "lib/base/clock.h"

#include <sched.h>
#include <utlist.h>

/* Tasks come in runs, and waking this thread takes longer than reading an entry. */
#define LINGER_MICROSECONDS 300

static void lane_linger(struct lane *lane)
{
    for (uint64_t end = clock_microseconds() + LINGER_MICROSECONDS;
         !lane->waiting && clock_microseconds() < end;) {
        uv_mutex_unlock(&lane->lock);
        sched_yield();
        uv_mutex_lock(&lane->lock);
    }
}

static void lane_run(void *argument)
{
    struct lane *lane = argument;
    uv_mutex_lock(&lane->lock);
    while (!lane->closing) {
        struct task *task = lane->waiting;
        if (!task) {
            uv_cond_wait(&lane->arrived, &lane->lock);
            continue;
        }
        DL_DELETE(lane->waiting, task);
        uv_mutex_unlock(&lane->lock);

        task->reopened = store_enter(lane->store);
        task->succeeded = !task->work || task->work(task, lane->store, &task->error);
        store_leave(lane->store);

        uv_mutex_lock(&lane->lock);
        if (lane->on_reopened)
            lane->latest = *store_health(lane->store);
        DL_APPEND(lane->finished, task);
        uv_mutex_unlock(&lane->lock);
        uv_async_send(&lane->wake);
        uv_mutex_lock(&lane->lock);
        lane_linger(lane);
    }
    uv_mutex_unlock(&lane->lock);
}

static void on_wake(uv_async_t *wake)
{
    struct lane *lane = wake->data;
    uv_mutex_lock(&lane->lock);
    struct task *task = lane->finished;
    lane->finished = NULL;
    bool was_overfull = lane->health.overfull;
    if (lane->on_reopened)
        lane->health = lane->latest;
    uv_mutex_unlock(&lane->lock);
    if (lane->health.overfull && !was_overfull)
        log_line(LOG_WARNING, "%s", OVERFULL_TEXT);

    while (task) {
        struct task *next = task->next;
        if (--lane->outstanding == 0)
            uv_unref((uv_handle_t *)wake);
        if (task->reopened)
            lane->on_reopened(lane);
        task->done(task, task->succeeded ? NULL : &task->error);
        task = next;
    }
}

bool lane_init(struct lane *lane, uv_loop_t *loop, struct store *store, struct error *error)
{
    lane->store = store;
    lane->health = lane->latest = *store_health(store);
    int result = uv_mutex_init(&lane->lock);
    if (result == 0)
        result = uv_cond_init(&lane->arrived);
    if (result == 0)
        result = uv_async_init(loop, &lane->wake, on_wake);
    if (result == 0)
        result = uv_thread_create(&lane->thread, lane_run, lane);
    if (result != 0)
        return FAIL(error, STATUS_DAEMON, "cannot start a thread: %s", uv_strerror(result));
    lane->wake.data = lane;
    uv_unref((uv_handle_t *)&lane->wake);
    return true;
}

void lane_release(struct lane *lane)
{
    uv_mutex_lock(&lane->lock);
    lane->closing = true;
    uv_cond_signal(&lane->arrived);
    uv_mutex_unlock(&lane->lock);
    uv_thread_join(&lane->thread);

    uv_cond_destroy(&lane->arrived);
    uv_mutex_destroy(&lane->lock);
    uv_close((uv_handle_t *)&lane->wake, NULL);
}

void lane_submit(struct lane *lane, struct task *task)
{
    if (lane->outstanding++ == 0)
        uv_ref((uv_handle_t *)&lane->wake);
    uv_mutex_lock(&lane->lock);
    DL_APPEND(lane->waiting, task);
    uv_mutex_unlock(&lane->lock);
    uv_cond_signal(&lane->arrived);
}
