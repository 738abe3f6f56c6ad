/* The public functions that compile, import, fetch and link. Each runs a batch of requests. */
#include "client/request/link.h"

#include <stdlib.h>

static kcache_status requests_fail(const struct error *cause, size_t count,
                                   kcache_artifact **artifacts, kcache_error **errors)
{
    kcache_status status = KCACHE_OK;
    for (size_t i = count; i-- > 0;) {
        if (artifacts)
            artifacts[i] = NULL;
        status = failure_report(cause, "", errors ? &errors[i] : NULL);
    }
    return status;
}

static void on_done(void *context, struct pending_request *pending)
{
    (void)context;
    if (pending->artifact)
        plan_release(&pending->plan);
}

/* A deadline is watched only once its request has begun, so a batch with deadlines gets no
 * window. */
static size_t window_choose(const struct pending_request *pending, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (pending[i].spec.request.deadline_ms)
            return 0;
    return count > BATCH_WINDOW ? BATCH_WINDOW : 0;
}

static kcache_status requests_run(kcache_client *client, const struct job_spec *common,
                                  const kcache_request *requests, size_t count,
                                  kcache_artifact **artifacts, kcache_error **errors)
{
    if (!count)
        return KCACHE_OK;
    struct error cause;
    struct pending_request *pending = count <= UINT32_MAX ? calloc(count, sizeof *pending) : NULL;
    bool ready =
        (requests && artifacts) ||
        FAIL(&cause, STATUS_INVALID, "the request, or the place for its artifact, is NULL");
    ready = ready && (pending || FAIL_MEMORY(&cause)) &&
            batch_fill(pending, common, requests, count, &cause) &&
            (client = client_resolve(client, &cause));
    kcache_status first = ready ? KCACHE_OK : requests_fail(&cause, count, artifacts, errors);
    if (ready)
        batch_run(
            client, pending, count,
            &(struct batch_options){.window = window_choose(pending, count), .on_done = on_done});
    for (size_t i = 0; ready && i < count; i++) {
        kcache_status status =
            request_report(&pending[i], &artifacts[i], errors ? &errors[i] : NULL);
        if (first == KCACHE_OK)
            first = status;
    }
    free(pending);
    return first;
}

kcache_status kcache_compile_many(kcache_client *client, const kcache_request *requests,
                                  size_t count, kcache_artifact **artifacts, kcache_error **errors)
{
    return requests_run(client, &(struct job_spec){JOB_COMPILE}, requests, count, artifacts,
                        errors);
}

kcache_status kcache_compile(kcache_client *client, const kcache_request *request,
                             kcache_artifact **artifact, kcache_error **error)
{
    return requests_run(client, &(struct job_spec){JOB_COMPILE}, request, 1, artifact, error);
}

kcache_status kcache_import(kcache_client *client, const kcache_request *request,
                            kcache_artifact **artifact, kcache_error **error)
{
    return requests_run(client, &(struct job_spec){JOB_IMPORT}, request, 1, artifact, error);
}

kcache_status kcache_fetch_many(kcache_client *client, const char *const *labels, size_t count,
                                const char *arch, kcache_artifact **artifacts,
                                kcache_error **errors)
{
    struct error cause;
    kcache_request *requests = labels && count ? calloc(count, sizeof *requests) : NULL;
    if (labels && count && !requests) {
        error_set(&cause, STATUS_MEMORY, "out of memory");
        return requests_fail(&cause, count, artifacts, errors);
    }
    for (size_t i = 0; requests && i < count; i++)
        requests[i] =
            (kcache_request){sizeof *requests, .arch = arch, .label = labels[i] ? labels[i] : ""};
    kcache_status status = requests_run(client, &(struct job_spec){.by_label = true}, requests,
                                        count, artifacts, errors);
    free(requests);
    return status;
}

kcache_status kcache_fetch(kcache_client *client, const char *label, const char *arch,
                           kcache_artifact **artifact, kcache_error **error)
{
    return kcache_fetch_many(client, &label, 1, arch, artifact, error);
}

kcache_status kcache_link(kcache_client *client, const kcache_request *inputs, size_t count,
                          const kcache_link_options *given, kcache_artifact **artifact,
                          kcache_error **error)
{
    struct error cause;
    struct link_job job = {.count = count};
    if (artifact)
        *artifact = NULL;
    bool ready =
        ((inputs && artifact) || FAIL_NULL(&cause)) && link_job_check(count, &cause) &&
        ((job.inputs = calloc(count, sizeof *job.inputs)) || FAIL_MEMORY(&cause)) &&
        batch_fill(job.inputs, &(struct job_spec){JOB_COMPILE}, inputs, count, &cause) &&
        options_copy(&job.options, sizeof job.options, given, "kcache_link_options", &cause) &&
        (client = client_resolve(client, &cause));
    if (ready)
        link_job_run(client, &job);
    kcache_status status =
        ready ? request_report(&job.result, artifact, error) : failure_report(&cause, "", error);
    link_job_release(&job);
    free(job.inputs);
    return status;
}
