/* One request of a batch, from when it is made until it is reported. Only the thread that runs the
 * batch may use a request. */
#pragma once

#include "client/artifact.h"
#include "client/files/dependencies.h"
#include "client/plan/plan.h"
#include "client/request/job_runner.h"
#include "client/transport/published.h"
#include "proto/channel.h"

enum stage {
    STAGE_NEW,
    STAGE_LOOKUP,
    STAGE_SUBMIT,
    /* The entry is copied from the private daemon that made it to the shared store. */
    STAGE_COPY_TO_SHARED,
    STAGE_LABEL,
    STAGE_UPLOAD,
    STAGE_DONE,
};

/* The caller sets the first two members, and zeroes the rest. */
struct pending_request {
    struct job_spec spec;
    bool privately;

    struct arena arena; /* Outlives the plan, which may be made more than once. */
    struct plan plan;
    /* The request went to a private daemon, but the shared daemon can store the result. */
    bool copies_to_shared;
    enum stage stage;
    unsigned retries;
    bool sent;   /* A reply is awaited. */
    uint32_t id; /* The id of the request's frames. */

    /* Runs the job if the request gets a lease. The caller sets this for JOB_CALLERS_TOOL. */
    struct job_runner *runner;
    struct pending_request *next_leased;

    /* A finished request has either an artifact, which the caller may take over, or an error. The
     * members after those two point into the plan's arena. */
    kcache_artifact *artifact;
    struct error error;
    const char *log;
    uint64_t log_padding;
    struct pairs reasons; /* Why the request missed. */
    struct hash key, nearest;
    struct bytes manifest;
    const char *place, *hidden_place; /* For a label, as in struct answer. */
    const char *fallback;             /* Why the shared store does not have the result, or NULL. */
    bool label_only;     /* The result cannot be cached, and is stored only for its label. */
    const char *sandbox; /* The sandbox of the worker, if a worker ran. */
    /* For a prewarmed request, why the upload to the remote failed, or NULL. */
    const char *upload_error;
};

/* The state that the requests of a batch share. */
struct batch_context {
    struct plan_context planning;
    struct dependency_checker checker;
    struct published_reader published;
    bool explain;
    struct channel *channel;
    bool restricted; /* As in struct connection. */
};

void request_drop_artifact(struct pending_request *pending);

/* Ends the request with an error, and with no artifact. */
void request_fail(struct pending_request *pending, const struct error *error);

static inline bool request_sets_label(const struct pending_request *pending)
{
    return !text_is_empty(pending->spec.request.label) && !pending->spec.by_label;
}

void request_release(struct pending_request *pending);

/* Gives a finished request's artifact or error to the application, and releases the request. */
kcache_status request_report(struct pending_request *pending, kcache_artifact **artifact,
                             kcache_error **error);

/* Ends the request's job, unless the caller supplied the runner. */
void request_release_runner(struct pending_request *pending);

/* Returns "compiled", "hit", "joined", "seed", "remote", "missed" or "failed". */
const char *request_outcome_name(const struct pending_request *pending);

/* Writes the outcome of a finished request to KCACHE_LOG, if that is set. */
void request_log(const struct pending_request *pending, const kcache_client *client);
