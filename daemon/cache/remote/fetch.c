#include "daemon/cache/remote/fetch.h"

#include "daemon/cache/remote/prefetch.h"
#include "daemon/cache/remote/usage.h"
#include "daemon/log.h"
#include "daemon/state/insert.h"
#include "lib/base/clock.h"
#include "lib/base/linked_list.h"
#include "lib/base/memory.h"

#include <stdlib.h>

struct fetch {
    struct remote_call call;
    struct tier *tier;
    struct hash identity;
    fetch_callback *on_done;
    struct peer_request *waiters; /* The remote request is made from the first waiter. */
    uint64_t since;
    struct arena arena;
    struct remote_reply reply;
    struct answer answer;
    struct insert insert;
    struct table_link link;
};

static struct remote_request remote_request_of(const struct peer_request *request)
{
    const struct submission *submission = &request->message.as_SUBMIT;
    struct remote_request message = {REMOTE_FETCH, submission->query, submission->rejections,
                                     submission->compatible};
    if (request->peer->scope.trust.is_required)
        message.request = submission->request;
    return message;
}

static void fetch_end(struct fetch *fetch, const struct error *error)
{
    table_remove(&fetch->tier->tiers->fetches, &fetch->link);
    if (error && error->status)
        LIST_PUSH(&fetch->arena, &fetch->reply.reasons, {"remote", error->text});
    while (fetch->waiters) {
        struct peer_request *request = fetch->waiters;
        LINKED_REMOVE(fetch->waiters, request);
        LIST_EACH (reason, &fetch->reply.reasons) {
            const char *detail = arena_text(&request->arena, reason->value);
            if (!text_equal(reason->name, "untrusted"))
                LIST_PUSH(&request->arena, &request->remote_reasons,
                          {arena_text(&request->arena, reason->name), detail});
            else
                request->remote_untrusted = detail;
        }
        fetch->on_done(request, fetch->answer.outcome ? &fetch->answer : NULL);
    }
    arena_release(&fetch->arena);
    free(fetch);
}

/* A signer's store must remember that it took an unverified entry, because that entry may go into a
 * link or a value. A store that failed to keep the entry may have failed to remember it too. */
static void on_stored(struct insert *insert)
{
    struct fetch *fetch = CONTAINER_OF(insert, struct fetch, insert);
    if (!text_is_empty(fetch->answer.unstored) && !insert->packed.provenance.is_trusted &&
        *fetch->tier->remote.signing_key) {
        fetch->answer = (struct answer){0};
        LIST_PUSH(
            &fetch->arena, &fetch->reply.reasons,
            {"untrusted", "the remote's entry is not verified, and this signer cannot store it"});
    }
    fetch_end(fetch, NULL);
}

static void on_slot(struct remote_call *call)
{
    struct fetch *fetch = CONTAINER_OF(call, struct fetch, call);
    struct remote_request message = remote_request_of(fetch->waiters);
    fetch->since = clock_microseconds();
    remote_call_send(call, &message);
}

static void fetch_count(struct fetch *fetch, const struct error *error)
{
    struct cache_state *state = fetch->tier->tiers->state;
    uid_t owner = fetch->waiters->owner;
    metrics_observe(&state->metrics, LATENCY_REMOTE, fetch->since);
    stats_add(&state->stats, owner, COUNTER_FETCHED_BYTES, fetch->reply.bytes);
    if (error || reasons_blame_tier(&fetch->reply.reasons))
        stats_count(&state->stats, owner, COUNTER_REMOTE_ERRORS);
    LIST_EACH (reason, &fetch->reply.reasons) {
        if (reason_is_tier_error(reason)) {
            error_set(&fetch->tier->notice, STATUS_INVALID, "%s", reason->value);
            log_line(LOG_WARNING, "%s", reason->value);
        }
    }
}

static void on_ended(struct remote_call *call, const struct frame *frame, const struct error *error,
                     bool tried)
{
    struct fetch *fetch = CONTAINER_OF(call, struct fetch, call);
    const struct peer_request *first = fetch->waiters;
    const struct submission *submission = &first->message.as_SUBMIT;
    struct packed_entry packed;
    struct artifact artifact;
    bool has_entry = remote_reply_decode(&fetch->arena, frame, &fetch->reply, &packed, &artifact);
    if (tried)
        fetch_count(fetch, error);
    if (!has_entry) {
        fetch_end(fetch, error);
        return;
    }
    fetch->answer =
        (struct answer){OUTCOME_REMOTE, packed.key, packed.artifact, packed.manifest,
                        .foreign = build_is_foreign(artifact.build, &submission->query)};
    if (submission->mode == SUBMIT_EXPLAIN) {
        fetch_end(fetch, NULL);
        return;
    }
    usage_note(fetch->tier, &packed);
    prefetch_follow(first->peer, fetch->reply.run);
    packed.origin = submission->origin;
    packed.library = fetch->answer.foreign ? "" : submission->library;
    fetch->insert = (struct insert){fetch->tier->tiers->state,
                                    &fetch->arena,
                                    insert_scope_make(&fetch->arena, &first->peer->scope),
                                    &submission->query,
                                    !submission->compatible,
                                    packed,
                                    &fetch->answer,
                                    on_stored};
    insert_start(&fetch->insert);
}

void fetch_begin(struct peer_request *request, fetch_callback *on_done)
{
    if (!request_park(request))
        return;
    struct tier *tier = request->peer->tier;
    struct remote_request message = remote_request_of(request);
    const uint64_t parts[] = {request->owner, request->message.as_SUBMIT.mode == SUBMIT_EXPLAIN};
    const struct hash hashes[] = {
        tier->identity, hash_of(bytes_of(parts, sizeof parts)),
        hash_of(record_encode(&request->arena, &remote_request_schema, &message))};
    struct hash identity = hash_of(bytes_of(hashes, sizeof hashes));

    struct fetch *fetch = table_find(&tier->tiers->fetches, KEY_OF(identity));
    if (!fetch) {
        fetch = memory_new(sizeof *fetch);
        *fetch = (struct fetch){{on_slot, on_ended}, tier, identity, on_done};
        table_add(&tier->tiers->fetches, &fetch->link, KEY_OF(fetch->identity), fetch);
        remote_call_start(&fetch->call, &tier->client.queues[QUEUE_FETCHES]);
    }
    /* A cached-only request cannot compile its kernel, so it tries the remote even during a
     * back-off. */
    if (request->message.as_SUBMIT.mode == SUBMIT_CACHED_ONLY)
        fetch->call.ignores_backoff_since = uv_now(tier->tiers->state->loop) + 1;
    LINKED_APPEND(fetch->waiters, request);
}
