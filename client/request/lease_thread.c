#include "client/request/lease_thread.h"

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/size.h"
#include "lib/base/thread.h"

#include <glob.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NAME_PREFIX "kcache-"

static _Thread_local bool in_job;

/* Counts this process's submissions by the first byte of their digest. Two jobs that share a count
 * can only cause a job to run twice. */
static atomic_uint submissions[UINT8_MAX + 1];

static atomic_uint *submissions_of(struct hash digest)
{
    return &submissions[digest.bytes[0]];
}

void lease_thread_note_submission(struct hash digest)
{
    ++*submissions_of(digest);
}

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
    while (!stop_await(thread) && *submissions_of(thread->digest) == thread->submissions) {
        if (!thread->daemon->output.size)
            channel_send(thread->daemon, MESSAGE_RENEW, 0, NULL);
        channel_flush(thread->daemon, 0, &ignored);
    }
    return NULL;
}

void lease_thread_start(struct lease_thread *thread, struct channel *daemon, struct hash digest)
{
    *thread = (struct lease_thread){daemon, digest, *submissions_of(digest)};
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

/* Returns true if `parent` runs a job. If `child` is not 0, that job's thread must have started it.
 */
static bool job_is_running(struct arena *arena, long parent, long child)
{
    glob_t names = {0};
    bool found = false;
    glob(arena_format(arena, "/proc/%ld/task/*/comm", parent), GLOB_NOSORT, NULL, &names);
    for (size_t i = 0; i < names.gl_pathc && !found; i++) {
        const char *owner = text_after(text_load(arena, names.gl_pathv[i]), NAME_PREFIX);
        long thread = owner ? strtol(owner, NULL, 10) : 0;
        if (!thread)
            continue;
        const char *children =
            text_load(arena, arena_format(arena, "/proc/%ld/task/%ld/children", parent, thread));
        found = !child ||
                strstr(arena_format(arena, " %s", children), arena_format(arena, " %ld ", child));
    }
    globfree(&names);
    return found;
}

bool lease_thread_is_parent(void)
{
    struct arena arena = {0};
    bool found = in_job || job_is_running(&arena, getppid(), getpid());
    arena_release(&arena);
    return found;
}

bool lease_thread_is_above(void)
{
    struct arena arena = {0};
    bool found = in_job;
    for (long ancestor = getppid(); !found && ancestor;) {
        found = job_is_running(&arena, ancestor, 0);
        const char *field = strstr(
            text_load(&arena, arena_format(&arena, "/proc/%ld/status", ancestor)), "\nPPid:");
        ancestor = field ? strtol(field + strlen("\nPPid:"), NULL, 10) : 0;
    }
    arena_release(&arena);
    return found;
}
