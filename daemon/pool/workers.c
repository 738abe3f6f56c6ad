#include "daemon/pool/workers.h"

#include "daemon/log.h"
#include "lib/base/linked_list.h"
#include "lib/base/memory.h"
#include "proto/limits.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define IDLE_MILLISECONDS 60000
#define HAS_PCH_MILLISECONDS 600000
#define WATCH_MILLISECONDS 50

/* This many idle workers of other toolchains may stay beyond the limit, so that alternating
 * compiles and links do not reload each toolchain every time. */
#define SPARE_WORKERS 2

/* A worker is in the pool's list from its start until it is retired. It is freed when all of its
 * handles have closed. */
struct worker {
    struct pool *pool;
    struct hash affinity;
    struct pool_job *job;
    uint64_t since, allowed_milliseconds, allowed_bytes;

    uv_process_t process;
    struct stream stream;
    uv_timer_t timer; /* Checks the running job's limits, or retires an idle worker. */
    int open_handles;
    bool used, retired, exited;
    int signal;
    int64_t exit_status;

    struct worker *prev, *next;
};

static void on_dispatch(uv_timer_t *timer);

/* Jobs are started from a timer, so that no callback runs inside a call to the pool. */
static void dispatch_schedule(struct pool *pool)
{
    if (pool->queue)
        uv_timer_start(&pool->turn, on_dispatch, 0, 0);
}

static void worker_unref(struct worker *worker)
{
    if (--worker->open_handles == 0)
        free(worker);
}

static void on_handle_closed(uv_handle_t *handle)
{
    worker_unref(handle->data);
}

static struct pool_job *job_detach(struct worker *worker)
{
    struct pool_job *job = worker->job;
    if (job)
        job->worker = NULL;
    worker->job = NULL;
    return job;
}

/* Removes the worker from the pool and kills it. A worker holds nothing that needs saving. */
static void worker_retire(struct worker *worker)
{
    if (worker->retired)
        return;
    worker->retired = true;
    LINKED_REMOVE(worker->pool->workers, worker);
    if (!worker->exited)
        uv_process_kill(&worker->process, SIGKILL);
    stream_close(&worker->stream);
    uv_close((uv_handle_t *)&worker->timer, on_handle_closed);
    dispatch_schedule(worker->pool);
}

static void worker_fail(struct worker *worker, const struct error *error)
{
    struct pool_job *job = job_detach(worker);
    worker_retire(worker);
    if (job) {
        log_line(LOG_WARNING, "worker %d: %s", worker->process.pid, error->text);
        job->on_failure(job, error);
    }
}

static void on_idle(uv_timer_t *timer)
{
    worker_retire(timer->data);
}

/* Returns the worker's resident memory, less its file-backed pages. The pool polls this because a
 * limit enforced by the kernel would look just like one of NVRTC's own errors or aborts. */
static uint64_t worker_bytes(const struct worker *worker)
{
    char line[128];
    snprintf(line, sizeof line, "/proc/%d/statm", worker->process.pid);
    FILE *file = fopen(line, "re");
    char *next = file ? fgets(line, sizeof line, file) : NULL;
    if (file)
        fclose(file);
    uint64_t pages[3] = {0}; /* Mapped, resident, and resident but file-backed. */
    for (size_t i = 0; next && i < COUNT_OF(pages); i++)
        pages[i] = strtoull(next, &next, 10);
    return (pages[1] - pages[2]) * (uint64_t)getpagesize();
}

/* The job is surely to blame only if its worker has run no other job. Otherwise the job is retried
 * in a new worker. */
static void memory_limit_error_set(struct worker *worker, struct error *error)
{
    worker->job->wants_fresh = true;
    error_set(error, worker->used ? STATUS_RETRY : STATUS_LIMIT,
              "the compile was stopped at %g MiB of memory: raise KCACHE_COMPILE_MEMORY if it "
              "needs more",
              (double)worker->allowed_bytes / MIB);
}

static void on_watch(uv_timer_t *timer)
{
    struct worker *worker = timer->data;
    uint64_t milliseconds = uv_now(timer->loop) - worker->since;
    worker->job->on_progress(worker->job, milliseconds);
    if (worker->retired)
        return;

    struct error error;
    siginfo_t change = {0};
    if (waitid(P_PID, (id_t)worker->process.pid, &change, WSTOPPED | WNOHANG) == 0 && change.si_pid)
        error_set(&error, STATUS_RETRY, "the compiler was stopped by a signal");
    else if (worker->allowed_milliseconds && milliseconds >= worker->allowed_milliseconds)
        error_set(
            &error, STATUS_TIMEOUT,
            "the compile was stopped after %g s: raise KCACHE_COMPILE_TIMEOUT if it needs longer",
            (double)worker->allowed_milliseconds / 1000);
    else if (worker->allowed_bytes && worker_bytes(worker) > worker->allowed_bytes)
        memory_limit_error_set(worker, &error);
    else
        return;
    worker_fail(worker, &error);
}

/* Runs once the process has exited and its stream has closed, so that none of the worker's messages
 * is lost. */
static void worker_report_exit(struct worker *worker)
{
    struct error error;
    if (worker->signal == SIGKILL || worker->signal == SIGTERM)
        error_set(&error, STATUS_RETRY,
                  "the compiler was killed, perhaps for want of memory: lower KCACHE_WORKERS");
    else if (worker->signal)
        error_set(&error, STATUS_CRASHED,
                  "the compiler crashed (%s): simplify the source, or try another NVRTC with "
                  "KCACHE_NVRTC",
                  strsignal(worker->signal));
    else
        error_set(&error, STATUS_CRASHED,
                  "the compiler exited with status %d: the daemon's log may say why",
                  (int)worker->exit_status);
    worker_fail(worker, &error);
}

static void on_process_exit(uv_process_t *process, int64_t status, int signal)
{
    struct worker *worker = process->data;
    worker->exited = true;
    worker->exit_status = status;
    worker->signal = signal;
    if (uv_is_closing((uv_handle_t *)&worker->stream.pipe))
        worker_report_exit(worker);
    uv_close((uv_handle_t *)process, on_handle_closed);
}

static void on_stream_closed(struct stream *stream)
{
    struct worker *worker = CONTAINER_OF(stream, struct worker, stream);
    if (worker->exited)
        worker_report_exit(worker);
    else if (worker->job)
        /* A worker that is already dying keeps its status. */
        uv_process_kill(&worker->process, SIGKILL);
    else
        worker_retire(worker);
    worker_unref(worker);
}

static void on_frame(struct stream *stream, const struct frame *frame)
{
    struct worker *worker = CONTAINER_OF(stream, struct worker, stream);
    if (worker->job && frame->type == MESSAGE_FILE_REQUEST) {
        worker->job->on_file_request(worker->job, frame);
    } else if (worker->job && frame->type == MESSAGE_JOB_RESULT) {
        struct pool_job *job = job_detach(worker);
        enum worker_reuse reuse = job->on_job_result(job, frame);
        worker->used = true;
        if (reuse != WORKER_MUST_EXIT)
            uv_timer_start(&worker->timer, on_idle,
                           reuse == WORKER_HAS_PCH ? HAS_PCH_MILLISECONDS : IDLE_MILLISECONDS, 0);
        else
            worker_retire(worker);
        dispatch_schedule(worker->pool);
    } else {
        stream_close(stream);
    }
}

static struct worker *worker_spawn(struct pool *pool, struct hash affinity, struct error *error)
{
    struct worker *worker = memory_new(sizeof *worker);
    *worker = (struct worker){.pool = pool, .affinity = affinity, .open_handles = 3};
    worker->stream = (struct stream){.on_frame = on_frame, .on_closed = on_stream_closed};
    stream_init(&worker->stream, pool->loop);
    uv_timer_init(pool->loop, &worker->timer);
    worker->timer.data = worker;
    LINKED_APPEND(pool->workers, worker);

    int result = stream_spawn(&worker->stream, &worker->process, pool->program, on_process_exit);
    worker->process.data = worker;
    if (result == 0)
        return worker;

    worker->exited = true;
    uv_close((uv_handle_t *)&worker->process, on_handle_closed);
    worker_retire(worker);
    error_set(error, STATUS_DAEMON, "cannot start %s: %s", pool->program, uv_strerror(result));
    log_line(LOG_ERR, "%s", error->text);
    return NULL;
}

/* Counts the workers that are running a job for `user`, or for any user if `user` is NULL. */
static size_t busy_count(const struct pool *pool, const uid_t *user)
{
    size_t count = 0;
    const struct worker *worker;
    LINKED_EACH (pool->workers, worker)
        count += worker->job && (!user || worker->job->user == *user);
    return count;
}

/* Returns the next job to start, or NULL if no job may start. A user with no running job may exceed
 * the pool's limit. Otherwise another user's long compiles would shut that user out until they
 * ended. */
static struct pool_job *job_choose(const struct pool *pool)
{
    struct pool_job *best = NULL;
    struct pool_job *job;
    size_t min = SIZE_MAX;
    size_t running = 0;
    LINKED_EACH (pool->queue, job) {
        if (job == pool->queue || job->user != job->prev->user)
            running = busy_count(pool, &job->user);
        size_t wait = running ? (1 + job->background) * (2 * pool->max) + running : job->background;
        if (wait < min) {
            min = wait;
            best = job;
        }
    }
    return busy_count(pool, NULL) < (min <= 1 ? 2 : 1) * pool->max ? best : NULL;
}

/* Returns an idle worker that suits the job. If there is none, makes room for a new worker and
 * returns NULL. */
static struct worker *idle_worker_find(struct pool *pool, const struct pool_job *job)
{
    size_t count = 0;
    struct worker *other = NULL;
    struct worker *worker;
    LINKED_EACH (pool->workers, worker) {
        count++;
        if (!worker->job && !job->wants_fresh && hash_equal(worker->affinity, job->affinity))
            return worker;
        if (!worker->job)
            other = worker;
    }
    if (other && count >= pool->max + SPARE_WORKERS)
        worker_retire(other);
    return NULL;
}

static void job_start(struct pool_job *job, struct worker *worker)
{
    worker->job = job;
    job->worker = worker;
    const struct submission *submission = job->on_start(job);
    worker->since = uv_now(worker->pool->loop);
    worker->allowed_milliseconds = submission->timeout_milliseconds;
    worker->allowed_bytes = submission->memory_bytes;
    uint64_t first = submission->timeout_milliseconds;
    uv_timer_start(&worker->timer, on_watch,
                   first && first < WATCH_MILLISECONDS ? first : WATCH_MILLISECONDS,
                   WATCH_MILLISECONDS);
    stream_send(&worker->stream, MESSAGE_SUBMIT, 0, submission);
}

static void on_dispatch(uv_timer_t *timer)
{
    struct pool *pool = timer->data;
    for (struct pool_job *job; (job = job_choose(pool));) {
        LINKED_REMOVE(pool->queue, job);
        job->prev = NULL;

        struct error error;
        struct worker *worker = idle_worker_find(pool, job);
        if (worker || (worker = worker_spawn(pool, job->affinity, &error)))
            job_start(job, worker);
        else
            job->on_failure(job, &error);
    }
}

void pool_start(struct pool *pool, uv_loop_t *loop, const char *program, size_t max)
{
    *pool = (struct pool){.loop = loop, .program = program, .max = max};
    uv_timer_init(loop, &pool->turn);
    pool->turn.data = pool;
}

void pool_stop(struct pool *pool)
{
    while (pool->workers)
        worker_retire(pool->workers);
    uv_close((uv_handle_t *)&pool->turn, NULL);
}

void pool_submit(struct pool *pool, struct pool_job *job)
{
    LINKED_APPEND(pool->queue, job);
    dispatch_schedule(pool);
}

void pool_cancel(struct pool *pool, struct pool_job *job)
{
    struct worker *worker = job->worker;
    if (worker) {
        job_detach(worker);
        worker_retire(worker);
    } else if (job->prev) {
        LINKED_REMOVE(pool->queue, job);
        job->prev = NULL;
    }
}

void pool_file_reply(struct pool_job *job, const struct frame *file_reply)
{
    stream_send_frame(&job->worker->stream, file_reply);
}

void pool_resize(struct pool *pool, size_t max)
{
    pool->max = max;
    dispatch_schedule(pool);
}

uint64_t pool_job_pid(const struct pool_job *job)
{
    return job->worker ? (uint64_t)job->worker->process.pid : 0;
}

struct numbers pool_pids(const struct pool *pool, struct arena *arena)
{
    struct numbers pids = {0};
    struct worker *worker;
    LINKED_EACH (pool->workers, worker)
        LIST_PUSH(arena, &pids, (uint64_t)worker->process.pid);
    return pids;
}
