#include "daemon/cache/remote/upload.h"

#include "daemon/log.h"
#include "lib/base/memory.h"
#include "proto/limits.h"
#include "proto/stripping.h"
#include "proto/variables.h"
#include "signing/signatures.h"

#include <stdlib.h>
#include <sys/param.h>

#define MAX_UPLOADS 100000
#define RETRY_MILLISECONDS 5000
#define MAX_RETRY_MILLISECONDS 600000

struct pending_upload {
    struct remote_call call;
    struct tier *tier;
    struct peer_request *request; /* NULL if no request waits for the upload. */
    struct scope scope;
    struct backlog_item item;
    struct hash digest, run;
    bool is_retry;
    struct table_link link;
};

/* The task that reads an upload's entry from the store, for sending to the remote helper. */
struct upload_read {
    struct task task;
    struct pending_upload *pending;
    struct arena arena;
    struct bytes packed;
    struct error withheld; /* Set if the entry must not leave this machine. */
    bool is_derived;
};

/* The task that adds an upload to the backlog, or takes it off. */
struct backlog_write {
    struct task task;
    struct hash remote;
    struct backlog_item item;
    bool is_pending;
};

struct backlog_read {
    struct task task;
    struct tier *tier;
    struct hash remote;
    struct arena arena;
    struct backlog backlog;
};

/* Covers where an upload goes and what it holds, but no credentials, which may have been renewed.
 */
static struct hash destination_of(const struct remote_config *remote)
{
    struct arena arena = {0};
    const char *text = arena_format(&arena, "%s\n%s\n%d", remote->address, remote->signing_key,
                                    remote->takes_sources);
    LIST_EACH (variable, &remote->environment)
        if (text_after(variable->name, "AWS_ENDPOINT_URL"))
            text = arena_format(&arena, "%s\n%s", text, variable->value);
    struct hash hash = hash_of(bytes_of_text(text));
    arena_release(&arena);
    return hash;
}

static bool backlog_write_work(struct task *task, struct store *store, struct error *error)
{
    struct backlog_write *write = CONTAINER_OF(task, struct backlog_write, task);
    return store_backlog_write(store, write->remote, &write->item, write->is_pending, error);
}

static void on_backlog_written(struct task *task, const struct error *error)
{
    (void)error; /* The store reports its own faults. */
    free(CONTAINER_OF(task, struct backlog_write, task));
}

static void backlog_write(const struct pending_upload *pending, bool is_pending)
{
    struct backlog_write *write = memory_new(sizeof *write);
    *write = (struct backlog_write){{.work = backlog_write_work, .done = on_backlog_written},
                                    destination_of(&pending->tier->remote),
                                    pending->item,
                                    is_pending};
    db_thread_submit(pending->tier->tiers->state->writer, &write->task);
}

static void backlog_resume(struct tier *tier);

static void on_retry(uv_timer_t *timer)
{
    struct tier *tier = timer->data;
    uint64_t wait = remote_queue_backoff(&tier->client.queues[QUEUE_UPLOADS]);
    if (wait || tier->uploads_by_digest.count)
        uv_timer_start(timer, on_retry, wait ? wait : RETRY_MILLISECONDS, 0);
    else
        backlog_resume(tier);
}

/* `may_retry` is false if another attempt would end in the same way. */
static void upload_end(struct pending_upload *pending, const struct error *error, bool may_retry)
{
    struct tier *tier = pending->tier;
    if (!error || !pending->is_retry)
        stats_count(&tier->tiers->state->stats, pending->scope.owner,
                    error ? COUNTER_FAILED_UPLOADS : COUNTER_UPLOADS);
    if (!error)
        tier->retry_milliseconds = 0;
    tier->uploads_fail = error && (tier->uploads_fail || (may_retry && !pending->is_retry));
    if (!error || !may_retry) {
        backlog_write(pending, false);
    } else if (!uv_is_active((uv_handle_t *)&tier->retry)) {
        tier->retry_milliseconds =
            MAX(RETRY_MILLISECONDS, MIN(2 * tier->retry_milliseconds, MAX_RETRY_MILLISECONDS));
        uv_timer_start(&tier->retry, on_retry, tier->retry_milliseconds, 0);
    }
    if (pending->request && error)
        REQUEST_REFUSE(pending->request, STATUS_IO, "%s", error->text);
    else if (pending->request)
        request_reply(pending->request, MESSAGE_DONE, NULL);
    table_remove(&tier->uploads_by_digest, &pending->link);
    free(pending);
    tier->tiers->uploads--;
    tier_write_end(tier);
}

static void on_ended(struct remote_call *call, const struct frame *frame, const struct error *error,
                     bool tried)
{
    (void)tried;
    struct pending_upload *pending = CONTAINER_OF(call, struct pending_upload, call);
    struct arena arena = {0};
    struct remote_reply reply;
    remote_reply_decode(&arena, frame, &reply, NULL, NULL);
    stats_add(&pending->tier->tiers->state->stats, pending->scope.owner, COUNTER_UPLOADED_BYTES,
              reply.bytes);
    arena_release(&arena);
    upload_end(pending, error, !error || error->status != STATUS_LIMIT);
}

/* The upload leaves out labels, tags and paths, which mean nothing on another machine. */
static bool upload_prepare(struct arena *arena, const struct remote_config *remote,
                           struct packed_entry *packed, struct error *error)
{
    struct artifact artifact;
    packed->labels = packed->tags = (struct texts){0};
    packed->label_provenances.count = 0;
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
                    &(struct pack){read->pending->item.key, true}, &packed, error))
        return false;
    read->is_derived = packed.provenance.arrival == ARRIVAL_DERIVED;
    if (upload_prepare(&read->arena, &read->pending->tier->remote, &packed, &cause))
        read->packed = record_encode(&read->arena, &packed_entry_schema, &packed);
    else
        error_set(&read->withheld, STATUS_INVALID, "an entry was not uploaded: %s", cause.text);
    return true;
}

static void on_upload_read(struct task *task, const struct error *error)
{
    struct upload_read *read = CONTAINER_OF(task, struct upload_read, task);
    struct pending_upload *pending = read->pending;
    struct tier *tier = pending->tier;
    struct error notice = read->withheld;
    if (notice.status)
        error = &notice;
    else if (read->is_derived && *tier->remote.signing_key)
        error_set(&notice, STATUS_UNTRUSTED,
                  "an entry was uploaded unsigned, because it " DERIVED_TEXT);
    if (notice.status) {
        tier->notice = notice;
        log_line(LOG_WARNING, "%s", notice.text);
    }
    if (error) {
        remote_call_drop(&pending->call);
        upload_end(pending, error, error->status == STATUS_BUSY);
    } else {
        remote_call_send(&pending->call,
                         &(struct remote_request){REMOTE_UPLOAD, .query.arch = pending->item.arch,
                                                  .packed = read->packed, .name = pending->run});
    }
    arena_release(&read->arena);
    free(read);
}

static void on_slot(struct remote_call *call)
{
    struct upload_read *read = memory_new(sizeof *read);
    *read = (struct upload_read){{.work = upload_read_work, .done = on_upload_read},
                                 CONTAINER_OF(call, struct pending_upload, call)};
    db_thread_submit(read->pending->tier->tiers->state->scanner, &read->task);
}

static void upload_start(const struct pending_upload *given)
{
    struct pending_upload *pending = memory_new(sizeof *pending);
    struct tier *tier = given->tier;
    *pending = *given;
    pending->call.on_slot = on_slot;
    pending->call.on_ended = on_ended;
    pending->scope.trust = tier->remote.trust;
    /* An old entry that the remote keeps refusing must not hold back the new ones. */
    if (!pending->is_retry && !tier->uploads_fail)
        pending->call.ignores_backoff_since = MAX(pending->call.ignores_backoff_since,
                                                  tier->client.queues[QUEUE_UPLOADS].failed_at + 1);
    if (hash_is_zero(pending->digest))
        pending->digest = pending->item.key;
    if (pending->request)
        backlog_write(pending, true);
    table_add(&tier->uploads_by_digest, &pending->link, KEY_OF(pending->digest), pending);
    tier->tiers->uploads++;
    tier_write_begin(tier);
    remote_call_start(&pending->call, &tier->client.queues[QUEUE_UPLOADS]);
}

static struct pending_upload pending_upload_of(const struct peer *peer, const struct upload *upload)
{
    return (struct pending_upload){
        .tier = peer->tier,
        .scope.owner = peer->scope.owner,
        .item = backlog_item_of(peer->scope.owner, upload->key, upload->arch),
        .run = peer->run.own};
}

struct hash upload_destination(const struct peer *peer)
{
    return tier_takes_entries(peer) ? destination_of(&peer->tier->remote) : (struct hash){{0}};
}

void upload_later(const struct peer *peer, const struct upload *upload, struct hash digest)
{
    struct pending_upload pending = pending_upload_of(peer, upload);
    pending.digest = digest;
    if (tier_takes_entries(peer) && peer->tier->tiers->uploads < MAX_UPLOADS)
        upload_start(&pending);
}

bool upload_hasten(const struct tier *tier, struct hash digest)
{
    struct pending_upload *pending = table_find(&tier->uploads_by_digest, KEY_OF(digest));
    if (pending)
        remote_call_hasten(&pending->call);
    return pending;
}

void upload_begin(struct peer_request *request)
{
    struct pending_upload pending = pending_upload_of(request->peer, &request->message.as_UPLOAD);
    pending.call.ignores_backoff_since = request->peer->since;
    pending.request = request;
    pending.scope = request->peer->scope;
    if (!tier_takes_entries(request->peer))
        request_reply(request, MESSAGE_DONE, NULL);
    else if (request_park(request))
        upload_start(&pending);
}

static bool backlog_read_work(struct task *task, struct store *store, struct error *error)
{
    struct backlog_read *read = CONTAINER_OF(task, struct backlog_read, task);
    return store_backlog_read(store, &read->arena, read->remote, MAX_UPLOADS, &read->backlog,
                              error);
}

static void on_backlog_read(struct task *task, const struct error *error)
{
    struct backlog_read *read = CONTAINER_OF(task, struct backlog_read, task);
    LIST_EACH (item, &read->backlog)
        if (!error && !read->tier->client.stopping)
            upload_start(&(struct pending_upload){
                .tier = read->tier, .scope.owner = item->owner, .item = *item, .is_retry = true});
    tier_write_end(read->tier);
    arena_release(&read->arena);
    free(read);
}

/* The writer reads the backlog, so that it comes after the writes of the uploads that have ended.
 */
static void backlog_resume(struct tier *tier)
{
    struct backlog_read *read = memory_new(sizeof *read);
    *read = (struct backlog_read){
        {.work = backlog_read_work, .done = on_backlog_read}, tier, destination_of(&tier->remote)};
    tier->has_resumed = true;
    tier_write_begin(tier);
    db_thread_submit(tier->tiers->state->writer, &read->task);
}

void uploads_resume(const struct peer *peer)
{
    if (peer->tier && !peer->tier->remote.read_only && !peer->tier->has_resumed)
        backlog_resume(peer->tier);
}
