#include "client/compile/lease_thread.h"

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/size.h"
#include "lib/base/thread.h"

#include <glob.h>
#include <unistd.h>

#define THREAD_NAME "kcache-lease"

static bool stop_await(struct lease_thread *thread)
{
    uint64_t date = clock_date() + LEASE_RENEW_MILLISECONDS * MILLISECOND;
    struct timespec until = {(time_t)(date / SECOND), (long)(date % SECOND * 1000)};
    return sem_timedwait(&thread->stop, &until) == 0;
}

static void *leases_renew(void *argument)
{
    struct lease_thread *thread = argument;
    struct error ignored; /* The connection's owner finds out for itself that the daemon is lost. */
    while (!stop_await(thread)) {
        if (!thread->daemon->output.size)
            channel_send(thread->daemon, MESSAGE_RENEW, 0, NULL);
        channel_flush(thread->daemon, 0, &ignored);
    }
    return NULL;
}

void lease_thread_start(struct lease_thread *thread, struct channel *daemon)
{
    *thread = (struct lease_thread){daemon};
    sem_init(&thread->stop, false, 0);
    thread->started = thread_start(&thread->thread, THREAD_NAME, leases_renew, thread);
}

void lease_thread_stop(struct lease_thread *thread)
{
    sem_post(&thread->stop);
    if (thread->started)
        pthread_join(thread->thread, NULL);
    sem_destroy(&thread->stop);
}

bool lease_thread_is_in_parent(void)
{
    struct arena arena = {0};
    glob_t names = {0};
    bool found = false;
    glob(arena_format(&arena, "/proc/%d/task/*/comm", (int)getppid()), 0, NULL, &names);
    /* A lease thread is among the newest threads, so the search starts with those. */
    for (size_t i = names.gl_pathc; i-- > 0 && !found;) {
        struct loaded_file name;
        struct error ignored;
        found = file_load(&arena, names.gl_pathv[i], KIB, NULL, &name, &ignored) &&
                text_equal((const char *)name.content.data, THREAD_NAME "\n");
    }
    globfree(&names);
    arena_release(&arena);
    return found;
}
