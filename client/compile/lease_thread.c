#include "client/compile/lease_thread.h"

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/size.h"
#include "lib/base/thread.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NAME_PREFIX "kcache-"

static _Thread_local bool in_job;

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
    thread->was_in_job = in_job;
    in_job = true;

    char name[32];
    snprintf(name, sizeof name, NAME_PREFIX "%ld", syscall(SYS_gettid));
    thread->started = thread_start(&thread->thread, name, leases_renew, thread);
}

void lease_thread_stop(struct lease_thread *thread)
{
    in_job = thread->was_in_job;
    sem_post(&thread->stop);
    if (thread->started)
        pthread_join(thread->thread, NULL);
    sem_destroy(&thread->stop);
}

/* Returns "" if the file cannot be read. */
static const char *text_load(struct arena *arena, const char *path)
{
    struct loaded_file file;
    struct error ignored;
    return file_load(arena, path, MIB, NULL, &file, &ignored) ? (const char *)file.content.data
                                                              : "";
}

static bool job_has_started(struct arena *arena, long parent, long child)
{
    glob_t names = {0};
    bool found = false;
    glob(arena_format(arena, "/proc/%ld/task/*/comm", parent), GLOB_NOSORT, NULL, &names);
    for (size_t i = 0; i < names.gl_pathc && !found; i++) {
        const char *owner = text_after(text_load(arena, names.gl_pathv[i]), NAME_PREFIX);
        if (!owner)
            continue;
        const char *children = text_load(arena, arena_format(arena, "/proc/%ld/task/%ld/children",
                                                             parent, strtol(owner, NULL, 10)));
        found = strstr(arena_format(arena, " %s", children), arena_format(arena, " %ld ", child));
    }
    globfree(&names);
    return found;
}

bool lease_thread_is_above(int generations)
{
    struct arena arena = {0};
    bool found = in_job;
    for (long child = getpid(); !found && child && generations-- > 0;) {
        const char *field =
            strstr(text_load(&arena, arena_format(&arena, "/proc/%ld/status", child)), "\nPPid:");
        long parent = field ? strtol(field + strlen("\nPPid:"), NULL, 10) : 0;
        found = parent && job_has_started(&arena, parent, child);
        child = parent;
    }
    arena_release(&arena);
    return found;
}
