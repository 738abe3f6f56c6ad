#include "daemon/state/db_thread.h"

#include "daemon/log.h"
#include "lib/base/linked_list.h"

static void db_thread_run(void *argument)
{
    struct db_thread *thread = argument;
    uv_mutex_lock(&thread->lock);
    while (!thread->closing) {
        struct task *task = thread->waiting;
        if (!task) {
            uv_cond_wait(&thread->arrived, &thread->lock);
            continue;
        }
        LINKED_REMOVE(thread->waiting, task);
        uv_mutex_unlock(&thread->lock);

        task->reopened = store_enter(thread->store);
        task->succeeded = !task->work || task->work(task, thread->store, &task->error);
        store_leave(thread->store);

        uv_mutex_lock(&thread->lock);
        if (thread->on_reopened)
            thread->latest = *store_health(thread->store);
        LINKED_APPEND(thread->finished, task);
        uv_mutex_unlock(&thread->lock);
        uv_async_send(&thread->wake);
        uv_mutex_lock(&thread->lock);
    }
    uv_mutex_unlock(&thread->lock);
}

static void on_wake(uv_async_t *wake)
{
    struct db_thread *thread = wake->data;
    uv_mutex_lock(&thread->lock);
    struct task *task = thread->finished;
    thread->finished = NULL;
    bool was_overfull = thread->health.overfull;
    if (thread->on_reopened)
        thread->health = thread->latest;
    uv_mutex_unlock(&thread->lock);
    if (thread->health.overfull && !was_overfull)
        log_line(LOG_WARNING, "%s", OVERFULL_TEXT);

    while (task) {
        struct task *next = task->next;
        if (--thread->outstanding == 0)
            uv_unref((uv_handle_t *)wake);
        if (task->reopened)
            thread->on_reopened(thread);
        task->done(task, task->succeeded ? NULL : &task->error);
        task = next;
    }
}

bool db_thread_init(struct db_thread *thread, uv_loop_t *loop, struct store *store,
                    struct error *error)
{
    thread->store = store;
    thread->health = thread->latest = *store_health(store);
    int result = uv_mutex_init(&thread->lock);
    if (result == 0)
        result = uv_cond_init(&thread->arrived);
    if (result == 0)
        result = uv_async_init(loop, &thread->wake, on_wake);
    if (result == 0)
        result = uv_thread_create(&thread->handle, db_thread_run, thread);
    if (result != 0)
        return FAIL(error, STATUS_DAEMON, "cannot start a thread: %s", uv_strerror(result));
    thread->wake.data = thread;
    uv_unref((uv_handle_t *)&thread->wake);
    return true;
}

void db_thread_release(struct db_thread *thread)
{
    uv_mutex_lock(&thread->lock);
    thread->closing = true;
    uv_cond_signal(&thread->arrived);
    uv_mutex_unlock(&thread->lock);
    uv_thread_join(&thread->handle);

    uv_cond_destroy(&thread->arrived);
    uv_mutex_destroy(&thread->lock);
    uv_close((uv_handle_t *)&thread->wake, NULL);
}

void db_thread_submit(struct db_thread *thread, struct task *task)
{
    if (thread->outstanding++ == 0)
        uv_ref((uv_handle_t *)&thread->wake);
    uv_mutex_lock(&thread->lock);
    LINKED_APPEND(thread->waiting, task);
    uv_mutex_unlock(&thread->lock);
    uv_cond_signal(&thread->arrived);
}
