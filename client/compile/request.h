/* One request's way through a batch: what is sent for it next, and what each reply means. */
#pragma once

#include "client/artifact.h"
#include "client/compile/dependencies.h"
#include "client/compile/plan.h"
#include "proto/channel.h"

enum stage {
    STAGE_NEW,
    STAGE_LOOKUP,
    STAGE_SUBMIT,
    STAGE_HAND_BACK, /* From the private daemon that made it to the shared store. */
    STAGE_LABEL,
    STAGE_UPLOAD,
    STAGE_DONE,
};

/* The caller sets the first two, in an item that is otherwise zeroed. */
struct pending_request {
    struct job_spec spec;
    bool privately;

    struct arena arena; /* Outlives the plan, which may be made again. */
    struct plan plan;
    bool hands_back; /* It went to a private daemon although the shared one can store it. */
    enum stage stage;
    unsigned retries;
    bool sent; /* A reply is awaited. */

    /* When done, there is an artifact, which the caller may take, or else an error. The rest is in
     * the plan's arena. */
    kcache_artifact *artifact;
    struct error error;
    const char *log;
    uint64_t log_padding;
    struct pairs reasons; /* Why it missed. */
    struct hash key, nearest;
    const char *place, *hidden_place; /* For a label, as in struct answer. */
    const char *fallback;             /* Why the shared store does not have the result, or NULL. */
    const char *sandbox;              /* Of the worker, if one was needed. */
    const char *unuploaded; /* Why the remote does not, for one that is prewarmed; or NULL. */
};

/* What the items of a batch share. */
struct batch_context {
    struct plan_context planning;
    struct dependency_checker checker;
    bool explain;
    struct channel *channel;
    bool restricted; /* As in struct connection. */
};

/* `untracked` is NULL, or why an earlier try could not be cached. */
void request_plan(struct pending_request *pending, struct batch_context *context,
                  const char *untracked);

/* Sends what its stage calls for. */
void request_send(struct pending_request *pending, struct batch_context *context, uint32_t id);

/* Takes the reply to that, and leaves it done or ready to be sent again. */
void request_receive(struct pending_request *pending, struct batch_context *context,
                     struct arena *scratch, unsigned type, const union message *reply);

/* Its daemon cannot be had. It moves to a private one where that can help, and otherwise ends. */
void request_abandon(struct pending_request *pending, const kcache_client *client,
                     const struct error *error);

void request_release(struct pending_request *pending);

/* "compiled", "hit", "joined", "seed", "remote" or "failed". */
const char *request_outcome_name(const struct pending_request *pending);

/* Writes the outcome of a finished request to KCACHE_LOG, if that is set. */
void request_log(const struct pending_request *pending, const kcache_client *client);
