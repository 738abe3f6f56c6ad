/* kcache_get and kcache_put, which cache the bytes that a caller has made for itself. */
#include "client/exec.h"
#include "client/plan/planner.h"
#include "client/request/memoize.h"
#include "client/transport/route.h"
#include "lib/base/clock.h"
#include "proto/limits.h"

#include <sys/syscall.h>
#include <unistd.h>

/* Thread ids repeat between containers, so the time of the thread's first get is mixed in. */
static uint64_t thread_identity(void)
{
    static _Thread_local uint64_t first_get;
    if (!first_get)
        first_get = clock_date();
    const uint64_t parts[] = {first_get, (uint64_t)syscall(SYS_gettid)};
    return hash_short_of(bytes_of(parts, sizeof parts)) | 1;
}

kcache_status kcache_get(kcache_client *client, const kcache_job *given, kcache_artifact **artifact,
                         kcache_error **error)
{
    kcache_job job;
    struct error cause;
    if (artifact)
        *artifact = NULL;
    bool ready = (artifact || FAIL_NULL(&cause)) && job_read(given, &job, &client, &cause);
    if (!ready)
        return failure_report(&cause, "", error);

    struct pending_request pending = {job_spec_of(&job)};
    pending.spec.getter = thread_identity();
    batch_run(client, &pending, 1, NULL);
    if (pending.artifact)
        exec_note_served(client, job.tool, pending.artifact, pending.key, &pending.reasons);
    else if (pending.plan.submission.mode == SUBMIT_GET && pending.error.status != STATUS_CANCELLED)
        pending.error.status = STATUS_NOT_CACHED; /* A cache that fails has missed. */
    return request_report(&pending, artifact, error);
}

static int value_add(kcache_outputs *outputs, void *context)
{
    const struct bytes *value = context;
    kcache_outputs_add(outputs, KCACHE_VALUE, value->data, value->size);
    return 0;
}

/* If the daemon cannot be told, the lease ends by its time. */
static void lease_end(kcache_client *client, const struct plan *plan)
{
    struct arena arena = {0};
    struct error ignored;
    connection_call(client, ROUTE_SHARED, MESSAGE_END_LEASE, &plan->submission.query, &arena,
                    MESSAGE_DONE, &(struct nothing){0}, &ignored);
    arena_release(&arena);
}

kcache_status kcache_put(kcache_client *client, const kcache_job *given, const void *data,
                         size_t size, kcache_error **error)
{
    kcache_job job;
    struct error cause;
    if (!job_read(given, &job, &client, &cause))
        return failure_report(&cause, "", error);
    job.make = value_add;
    job.context = &(struct bytes){data, size};

    struct pending_request pending = {job_spec_of(&job)};
    pending.spec.puts = true;
    bool done;
    if (size > LIMIT_ARTIFACT_BYTES || !data) {
        done =
            plan_make(&pending.plan, &(struct plan_context){client}, &pending.spec, NULL,
                      &pending.error) &&
            (!data || FAIL(&pending.error, STATUS_LIMIT, "the value is past the limit of %zu MiB",
                           LIMIT_ARTIFACT_BYTES / MIB));
    } else {
        job_run(client, &pending);
        done = pending.artifact &&
               (!pending.fallback || FAIL(&pending.error, STATUS_IO, "%s was not stored: %s",
                                          pending.plan.title, pending.fallback));
    }
    if (pending.plan.submission.replaces && !client->is_private)
        lease_end(client, &pending.plan);
    kcache_status status = status_report(done, &pending.error, error);
    request_release(&pending);
    return status;
}
