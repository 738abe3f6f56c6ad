#include "client/request/follow_up.h"

#include "client/transport/route.h"
#include "client/transport/rpc.h"

/* Once there is an artifact, moves the request to the next stage that applies to it. */
static void stage_advance(struct pending_request *pending, const struct batch_context *context)
{
    const struct job_spec *spec = &pending->spec;
    bool storable = pending->artifact && !hash_is_zero(pending->key) &&
                    !pending->plan.uncacheable && !pending->label_only && !context->explain;
    bool labels = request_sets_label(pending) && !spec->for_bundle;
    /* An added entry that was found elsewhere, as in a seed, must become one of the user's own. */
    bool keeps = storable && spec->kind == JOB_IMPORT && !pending->privately &&
                 outcome_is_hit(pending->artifact->outcome);
    if (storable && pending->stage < STAGE_COPY_TO_SHARED && pending->copies_to_shared &&
        !spec->by_label && (labels || pending->artifact->outcome != KCACHE_OUTCOME_SEED))
        pending->stage = STAGE_COPY_TO_SHARED;
    else if (storable && pending->stage < STAGE_LABEL && (labels || keeps) &&
             !pending->copies_to_shared)
        pending->stage = STAGE_LABEL;
    else if (storable && pending->stage < STAGE_UPLOAD && spec->prewarm && !pending->fallback &&
             pending->artifact->outcome != KCACHE_OUTCOME_REMOTE)
        pending->stage = STAGE_UPLOAD;
    else
        pending->stage = STAGE_DONE;
}

/* Returns true if the user's store is known to have no entry under the request's label. */
static bool label_is_unused(const struct pending_request *pending, kcache_client *client)
{
    struct arena arena = {0};
    struct answer answer;
    struct error ignored;
    struct query query = {.arch = pending->plan.submission.query.arch,
                          .label = pending->spec.request.label,
                          .purpose = LABEL_REMOVE};
    bool unused = !client->is_private &&
                  connection_call(client, ROUTE_SHARED, MESSAGE_LOOKUP, &query, &arena,
                                  MESSAGE_ANSWER, &answer, &ignored) &&
                  !answer.outcome && !reasons_blame_store(&answer.reasons);
    arena_release(&arena);
    return unused;
}

void follow_up_fail(struct pending_request *pending, kcache_client *client, const char *problem)
{
    const char **place =
        pending->stage == STAGE_UPLOAD ? &pending->upload_error : &pending->fallback;
    if (!*place || pending->label_only)
        *place = arena_text(&pending->plan.arena, problem);
    pending->label_only = false;
    if (pending->stage == STAGE_UPLOAD || !request_sets_label(pending) ||
        pending->spec.for_bundle || label_is_unused(pending, client)) {
        pending->stage = STAGE_DONE;
        return;
    }
    struct error error;
    error_set(&error, STATUS_IO, "%s compiled, but the label %s may still name earlier code: %s",
              pending->plan.title, pending->spec.request.label, *place);
    request_fail(pending, &error);
}

/* Puts an entry that a private daemon made into the shared store, where later requests can hit
 * it. */
static void packed_entry_hand_back(struct pending_request *pending, struct batch_context *context,
                                   struct arena *scratch, struct packed_entry packed)
{
    const char *label = pending->spec.request.label;
    packed.labels = (struct texts){&label, !text_is_empty(label) && !pending->spec.for_bundle, 0};
    packed.label_provenances.count = packed.tags.count = 0;
    packed.replaces = pending->plan.submission.recaches;

    struct error error;
    struct connection *shared =
        connection_take(context->planning.client, ROUTE_SHARED, pending->spec.deadline, &error);
    if (shared)
        channel_send(&shared->channel, MESSAGE_PUT, 0, &packed);
    if (shared && connection_await(shared, pending->spec.deadline, scratch, MESSAGE_REPORT,
                                   &(struct report){0}, &error)) {
        connection_return(shared);
        stage_advance(pending, context);
    } else {
        connections_free(shared);
        follow_up_fail(pending, context->planning.client, error.text);
    }
}

/* Stores a result that cannot be cached, under a manifest that matches no request by source. */
static void label_only_store(struct pending_request *pending, struct batch_context *context,
                             struct arena *scratch, const struct answer *answer)
{
    struct dependency never = {LABEL_ONLY_PATH, PATH_VALUE, hash_of(answer->artifact)};
    struct packed_entry packed = {
        .manifest = record_encode(scratch, &manifest_schema, &(struct manifest){{&never, 1, 0}}),
        .artifact = answer->artifact,
        .origin = pending->plan.submission.origin,
        .provenance.arrival = ARRIVAL_OWN};
    pending->key = packed.key = entry_key(&pending->artifact->record, hash_of(packed.manifest));
    pending->artifact->key = hash_format(pending->key);
    pending->label_only = true;

    struct error error;
    if (packed_entry_take_request(scratch, &packed, pending->plan.submission.request, &error))
        packed_entry_hand_back(pending, context, scratch, packed);
    else
        follow_up_fail(pending, context->planning.client, error.text);
}

void follow_up_begin(struct pending_request *pending, struct batch_context *context,
                     struct arena *scratch, const struct answer *answer)
{
    bool labels = pending->artifact && request_sets_label(pending) && !context->explain;
    bool is_private = context->planning.client->is_private;
    bool uncached = pending->plan.uncacheable || hash_is_zero(pending->key);
    if (labels && uncached && !is_private)
        label_only_store(pending, context, scratch, answer);
    else if (labels &&
             (uncached || (pending->privately && !pending->copies_to_shared && !is_private)))
        follow_up_fail(pending, context->planning.client,
                       pending->plan.uncacheable ? pending->plan.uncacheable : "it was not stored");
    else
        stage_advance(pending, context);
}

void follow_up_receive(struct pending_request *pending, struct batch_context *context,
                       struct arena *scratch, unsigned type, const union message *reply)
{
    if (type == MESSAGE_FAILURE)
        follow_up_fail(pending, context->planning.client, reply->as_FAILURE.text);
    else if (pending->stage == STAGE_COPY_TO_SHARED)
        packed_entry_hand_back(pending, context, scratch, reply->as_PACKED_ENTRY);
    else
        stage_advance(pending, context);
}
