#include "daemon/cache/remote_tier.h"

#include "daemon/log.h"
#include "daemon/pool/remote_client.h"
#include "daemon/state/insert.h"
#include "lib/base/clock.h"
#include "lib/base/linked_list.h"
#include "lib/base/memory.h"
#include "proto/limits.h"
#include "proto/stripping.h"
#include "proto/variables.h"

#include <stdlib.h>

#define MAX_UPLOADS 100000

struct tier {
    struct tiers *tiers;
    struct hash identity;
    size_t holders;
    bool stopped;
    struct arena arena;
    struct remote_config remote;
    struct remote_client client;
    struct error withheld; /* The last reason for which an entry was not uploaded. */
    struct tier *prev, *next;
};

struct fetch {
    struct remote_call call;
    struct tiers *tiers;
    struct hash identity;
    fetch_callback *on_done;
    struct peer_request *waiters; /* The remote request is made from the first waiter. */
    uint64_t since;
    struct arena arena;
    struct answer answer;
    struct insert insert;
    struct table_link link;
};

struct pending_upload {
    struct remote_call call;
    struct tiers *tiers;
    struct peer_request *request; /* NULL if no request waits for the upload. */
    struct scope scope;
    struct hash key;
    char arch[LIMIT_ARCH_BYTES + 1];
};

/* The task that reads an upload's entry from the store, for sending to the remote helper. */
struct upload_read {
    struct task task;
    struct pending_upload *pending;
    struct arena arena;
    struct bytes packed;
    struct error withheld; /* Set if the entry must not leave this machine. */
};

/* Stops and then frees a tier that no peer holds. The tier stays for as long as its remote client
 * has work or is backing off. */
static void tier_collect(struct tier *tier)
{
    if (tier->holders)
        return;
    if (tier->stopped) {
        LINKED_REMOVE(tier->tiers->list, tier);
        arena_release(&tier->arena);
        free(tier);
    } else if (tier->client.idle) {
        remote_client_stop(&tier->client);
    }
}

static void on_remote_client_stopped(struct remote_client *client)
{
    struct tier *tier = CONTAINER_OF(client, struct tier, client);
    tier->stopped = true;
    tier_collect(tier);
}

static void on_remote_client_idle(struct remote_client *client)
{
    tier_collect(CONTAINER_OF(client, struct tier, client));
}

static struct tier *tier_new(struct tiers *tiers, struct bytes remote)
{
    struct tier *tier = memory_new(sizeof *tier);
    struct error ignored;
    tier->tiers = tiers;
    tier->identity = hash_of(remote);
    record_decode(&tier->arena, &remote_config_schema, arena_copy(&tier->arena, remote),
                  &tier->remote, &ignored);
    tier->client = (struct remote_client){tiers->state->loop, tiers->program, &tier->remote,
                                          .on_idle = on_remote_client_idle,
                                          .on_stopped = on_remote_client_stopped};
    remote_client_start(&tier->client);
    LINKED_APPEND(tiers->list, tier);
    return tier;
}

struct tier *tier_ref(struct tiers *tiers, const struct remote_config *remote)
{
    if (text_is_empty(remote->address))
        return NULL;
    struct arena arena = {0};
    struct bytes encoded = record_encode(&arena, &remote_config_schema, remote);
    struct hash identity = hash_of(encoded);
    struct tier *tier = tiers->list;
    while (tier && (tier->client.stopping || !hash_equal(tier->identity, identity)))
        tier = tier->next;
    if (!tier)
        tier = tier_new(tiers, encoded);
    tier->holders++;
    arena_release(&arena);
    return tier;
}

void tier_unref(struct tier *tier)
{
    if (tier && --tier->holders == 0)
        tier_collect(tier);
}

void tier_describe(const struct tier *tier, struct daemon_status *state)
{
    if (!tier)
        return;
    const struct remote_client *client = &tier->client;
    const struct error *last_error = client->fetches.last_error.status ? &client->fetches.last_error
                                     : client->uploads.last_error.status
                                         ? &client->uploads.last_error
                                         : &tier->withheld;
    state->remote = tier->remote.address;
    state->remote_error = last_error->status ? last_error->text : "";
}

void tiers_start(struct tiers *tiers, struct cache_state *state, const char *program,
                 bool shared_only)
{
    *tiers = (struct tiers){state, program, shared_only};
}

void tiers_stop(struct tiers *tiers)
{
    for (struct tier *tier = tiers->list; tier; tier = tier->next)
        remote_client_stop(&tier->client);
}

/* Fetching. */

static struct remote_request remote_request_of(const struct peer_request *request)
{
    const struct submission *submission = &request->message.as_SUBMIT;
    return (struct remote_request){submission->query, submission->rejections,
                                   submission->compatible};
}

static void fetch_end(struct fetch *fetch, const struct error *error)
{
    table_remove(&fetch->tiers->fetches, &fetch->link);
    while (fetch->waiters) {
        struct peer_request *request = fetch->waiters;
        LINKED_REMOVE(fetch->waiters, request);
        if (error && error->status)
            LIST_PUSH(&request->arena, &request->search.warnings,
                      {"remote", arena_text(&request->arena, error->text)});
        LIST_EACH (reason, &fetch->answer.reasons)
            LIST_PUSH(&request->arena, &request->search.warnings,
                      {arena_text(&request->arena, reason->name),
                       arena_text(&request->arena, reason->value)});
        fetch->on_done(request, fetch->answer.outcome ? &fetch->answer : NULL);
    }
    arena_release(&fetch->arena);
    free(fetch);
}

static void on_fetch_stored(struct insert *insert)
{
    fetch_end(CONTAINER_OF(insert, struct fetch, insert), NULL);
}

static void on_fetch_slot(struct remote_call *call)
{
    struct fetch *fetch = CONTAINER_OF(call, struct fetch, call);
    struct remote_request message = remote_request_of(fetch->waiters);
    fetch->since = clock_microseconds();
    remote_call_send(call, &message);
}

static void on_fetch_ended(struct remote_call *call, const struct frame *reply,
                           const struct error *error, bool tried)
{
    struct fetch *fetch = CONTAINER_OF(call, struct fetch, call);
    struct cache_state *state = fetch->tiers->state;
    const struct peer_request *first = fetch->waiters;
    const struct submission *submission = &first->message.as_SUBMIT;
    if (tried)
        metrics_observe(&state->metrics, LATENCY_REMOTE, fetch->since);
    if (tried && error)
        stats_count(&state->stats, first->owner, COUNTER_REMOTE_ERRORS);

    struct packed_entry packed;
    struct artifact artifact;
    struct error ignored; /* The helper has already checked the reply. */
    if (reply && reply->type == MESSAGE_ANSWER)
        frame_decode_copy(&fetch->arena, reply, &fetch->answer, &ignored);
    if (!reply || reply->type != MESSAGE_PACKED_ENTRY ||
        !frame_decode_copy(&fetch->arena, reply, &packed, &ignored) ||
        !record_decode(&fetch->arena, &artifact_schema, packed.artifact, &artifact, &ignored)) {
        fetch_end(fetch, error);
        return;
    }
    fetch->answer =
        (struct answer){OUTCOME_REMOTE, packed.key, packed.artifact, packed.manifest,
                        .foreign = build_is_foreign(artifact.build, &submission->query)};
    packed.origin = submission->origin;
    packed.library = fetch->answer.foreign ? "" : submission->library;
    fetch->insert = (struct insert){
        state,  &fetch->arena,  first->owner,   &submission->query, !submission->compatible,
        packed, &fetch->answer, on_fetch_stored};
    if (submission->mode == SUBMIT_EXPLAIN)
        fetch_end(fetch, NULL);
    else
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
        *fetch = (struct fetch){{on_fetch_slot, on_fetch_ended}, tier->tiers, identity, on_done};
        table_add(&tier->tiers->fetches, &fetch->link, KEY_OF(fetch->identity), fetch);
        remote_call_start(&fetch->call, &tier->client.fetches);
    }
    /* A cached-only request cannot compile its kernel, so it tries the remote even during a
     * back-off. */
    if (request->message.as_SUBMIT.mode == SUBMIT_CACHED_ONLY)
        fetch->call.ignores_backoff_since = uv_now(tier->tiers->state->loop) + 1;
    LINKED_APPEND(fetch->waiters, request);
}

/* Uploading. */

static void upload_end(struct pending_upload *pending, const struct error *error)
{
    struct tiers *tiers = pending->tiers;
    stats_count(&tiers->state->stats, pending->scope.owner,
                error ? COUNTER_FAILED_UPLOADS : COUNTER_UPLOADS);
    if (pending->request && error)
        REQUEST_REFUSE(pending->request, STATUS_IO, "%s", error->text);
    else if (pending->request)
        request_reply(pending->request, MESSAGE_DONE, NULL);
    free(pending);

    if (--tiers->uploads)
        return;
    tiers->drain_milliseconds = 0;
    while (tiers->drains) {
        struct peer_request *request = tiers->drains;
        LINKED_REMOVE(tiers->drains, request);
        request_reply(request, MESSAGE_DONE, NULL);
    }
    if (tiers->on_drained)
        tiers->on_drained(tiers);
}

static void on_upload_ended(struct remote_call *call, const struct frame *reply,
                            const struct error *error, bool tried)
{
    (void)reply;
    (void)tried;
    upload_end(CONTAINER_OF(call, struct pending_upload, call), error);
}

/* The upload leaves out labels, tags and paths, which mean nothing on another machine. */
static bool upload_prepare(struct arena *arena, const struct remote_config *remote,
                           struct packed_entry *packed, struct error *error)
{
    struct artifact artifact;
    packed->labels = packed->tags = (struct texts){0};
    packed->origin = packed->library = NULL;
    return record_decode(arena, &artifact_schema, packed->artifact, &artifact, error) &&
           manifest_check_variables(arena, packed->manifest, remote->public_variables,
                                    artifact.name, error) &&
           (remote->takes_sources || packed_entry_strip(arena, packed, STRIPPED_SOURCE, error));
}

static bool upload_read_work(struct task *task, struct store *store, struct error *error)
{
    struct upload_read *read = CONTAINER_OF(task, struct upload_read, task);
    struct packed_entry packed;
    struct error cause;
    if (!scope_pack(store, &read->arena, &read->pending->scope,
                    &(struct pack){read->pending->key, true}, &packed, error))
        return false;
    if (upload_prepare(&read->arena, read->pending->call.queue->client->remote, &packed, &cause))
        read->packed = record_encode(&read->arena, &packed_entry_schema, &packed);
    else
        error_set(&read->withheld, STATUS_INVALID, "an entry was not uploaded: %s", cause.text);
    return true;
}

static void on_upload_read(struct task *task, const struct error *error)
{
    struct upload_read *read = CONTAINER_OF(task, struct upload_read, task);
    struct pending_upload *pending = read->pending;
    if (read->withheld.status) {
        error = &read->withheld;
        CONTAINER_OF(pending->call.queue->client, struct tier, client)->withheld = *error;
        log_line(LOG_WARNING, "%s", error->text);
    }
    if (error) {
        remote_call_drop(&pending->call);
        upload_end(pending, error);
    } else {
        remote_call_send(&pending->call, &(struct remote_request){.query.arch = pending->arch,
                                                                  .packed = read->packed});
    }
    arena_release(&read->arena);
    free(read);
}

static void on_upload_slot(struct remote_call *call)
{
    struct upload_read *read = memory_new(sizeof *read);
    *read = (struct upload_read){{.work = upload_read_work, .done = on_upload_read},
                                 CONTAINER_OF(call, struct pending_upload, call)};
    db_thread_submit(read->pending->tiers->state->scanner, &read->task);
}

/* Returns false, and starts nothing, if this peer's entries are not to be uploaded. */
static bool upload_start(const struct peer *peer, const struct upload *upload,
                         struct peer_request *request)
{
    struct tier *tier = peer->tier;
    if (!tier || tier->remote.read_only ||
        (tier->tiers->shared_only && peer->scope.owner != OWNER_SHARED))
        return false;
    struct pending_upload *pending = memory_new(sizeof *pending);
    *pending = (struct pending_upload){{on_upload_slot, on_upload_ended, request ? peer->since : 0},
                                       tier->tiers,
                                       request,
                                       request ? peer->scope : (struct scope){peer->scope.owner},
                                       upload->key};
    snprintf(pending->arch, sizeof pending->arch, "%s", upload->arch);
    tier->tiers->uploads++;
    if (tier->remote.drain_milliseconds > tier->tiers->drain_milliseconds)
        tier->tiers->drain_milliseconds = tier->remote.drain_milliseconds;
    remote_call_start(&pending->call, &tier->client.uploads);
    return true;
}

void upload_later(const struct peer *peer, const struct upload *upload)
{
    if (peer->tier && peer->tier->tiers->uploads < MAX_UPLOADS)
        upload_start(peer, upload, NULL);
}

void upload_begin(struct peer_request *request)
{
    if (request_park(request) && !upload_start(request->peer, &request->message.as_UPLOAD, request))
        request_reply(request, MESSAGE_DONE, NULL);
}

void drain_begin(struct tiers *tiers, struct peer_request *request)
{
    if (!tiers->uploads)
        request_reply(request, MESSAGE_DONE, NULL);
    else if (request_park(request))
        LINKED_APPEND(tiers->drains, request);
}
