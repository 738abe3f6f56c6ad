#include "daemon/cache/remote/usage.h"

#include "lib/base/memory.h"
#include "proto/limits.h"
#include "proto/variables.h"
#include "signing/signatures.h"

#include <stdlib.h>

#define FLUSH_MILLISECONDS 3000
/* The remote is not told the same again for this long, or until this much has been noted. */
#define NOTED_MILLISECONDS 3600000
#define MAX_NOTED 100000

/* One write of a list of uses or of a run's record. */
struct note {
    struct remote_call call;
    struct tier *tier;
    struct arena arena;
    struct remote_request message;
};

static void noted_forget(struct tier *tier)
{
    table_clear(&tier->noted);
    arena_release(&tier->noted_arena);
    tier->noted_since = uv_now(tier->client.loop);
}

/* Returns false if the remote has lately been told what this hash stands for. */
static bool noted_add(struct tier *tier, struct hash hash)
{
    if (uv_now(tier->client.loop) - tier->noted_since > NOTED_MILLISECONDS ||
        tier->noted.count >= MAX_NOTED)
        noted_forget(tier);
    return !table_find(&tier->noted, KEY_OF(hash)) &&
           table_add(&tier->noted, arena_new(&tier->noted_arena, 1, sizeof(struct table_link)),
                     arena_copy(&tier->noted_arena, KEY_OF(hash)), tier);
}

static void on_slot(struct remote_call *call)
{
    remote_call_send(call, &CONTAINER_OF(call, struct note, call)->message);
}

static void on_ended(struct remote_call *call, const struct frame *frame, const struct error *error,
                     bool tried)
{
    (void)error;
    (void)tried;
    struct note *note = CONTAINER_OF(call, struct note, call);
    if (!frame)
        noted_forget(note->tier);
    tier_write_end(note->tier);
    arena_release(&note->arena);
    free(note);
}

static struct note *note_new(struct tier *tier, struct remote_request message)
{
    struct note *note = memory_new(sizeof *note);
    *note = (struct note){{on_slot, on_ended}, tier, .message = message};
    return note;
}

static void note_add(struct note *note, struct hint hint)
{
    hint.signer = arena_copy(&note->arena, hint.signer);
    LIST_PUSH(&note->arena, &note->message.hints, hint);
}

/* Nobody waits for a remote that has just failed. */
static void note_send(struct note *note)
{
    struct remote_client *client = &note->tier->client;
    tier_write_begin(note->tier);
    if (client->stopping || remote_queue_has_just_failed(&client->queues[QUEUE_FETCHES]) ||
        (note->tier->uploads_fail && remote_queue_has_just_failed(&client->queues[QUEUE_UPLOADS])))
        on_ended(&note->call, NULL, NULL, false);
    else
        remote_call_start(&note->call, &client->queues[QUEUE_NOTES]);
}

static void on_flush(uv_timer_t *timer)
{
    struct tier *tier = timer->data;
    struct note *uses = tier->uses;
    uv_timer_stop(timer);
    tier->uses = NULL;
    if (uses)
        note_send(uses);
}

static void use_add(struct tier *tier, const struct hint *hint)
{
    if (tier->remote.read_only || tier->client.stopping || !noted_add(tier, hint->key))
        return;
    if (!tier->uses) {
        tier->uses = note_new(tier, (struct remote_request){REMOTE_USE_WRITE});
        uv_timer_start(&tier->flush, on_flush, FLUSH_MILLISECONDS, 0);
    }
    note_add(tier->uses, *hint);
}

void usage_note(struct tier *tier, const struct packed_entry *packed)
{
    use_add(tier, &(struct hint){.key = packed->key,
                                 .signer = signature_signer(packed->provenance.signature)});
}

void usage_flush(struct tiers *tiers)
{
    for (struct tier *tier = tiers->list, *next; tier; tier = next) {
        next = tier->next;
        on_flush(&tier->flush);
    }
}

/* An entry that may not leave this machine is left out, because its key is a hash of its secret. */
static bool hints_find(struct task *task, struct store *store, struct error *error)
{
    struct peer_request *request = CONTAINER_OF(task, struct peer_request, task);
    const char *public_variables = request->peer->tier->remote.public_variables;
    LIST_EACH (key, &request->message.as_RUN_REPORT.keys) {
        struct arena scratch = {0};
        struct hint hint;
        struct bytes manifest;
        if (store_hint(store, &scratch, request->owner, *key, &hint, &manifest) &&
            manifest_check_variables(&scratch, manifest, public_variables, "", error)) {
            hint.signer = arena_copy(&request->arena, hint.signer);
            LIST_PUSH(&request->arena, &request->reply.as_REMOTE_REPLY.hints, hint);
        }
        arena_release(&scratch);
    }
    return true;
}

static void record_write(struct peer_request *request, struct hash name)
{
    const struct run_report *report = &request->message.as_RUN_REPORT;
    struct tier *tier = request->peer->tier;
    struct hash parts[] = {name,
                           hash_of(bytes_of(report->keys.items, report->keys.count * sizeof name))};
    parts[1].bytes[0] ^= report->is_partial;
    if (!noted_add(tier, hash_of(bytes_of(parts, sizeof parts))))
        return;
    struct note *note = note_new(tier, (struct remote_request){REMOTE_RUN_WRITE, .name = name,
                                                               .is_partial = report->is_partial});
    LIST_EACH (hint, &request->reply.as_REMOTE_REPLY.hints)
        note_add(note, *hint);
    note_send(note);
}

static void on_hints_found(struct task *task, const struct error *error)
{
    (void)error;
    struct peer_request *request = CONTAINER_OF(task, struct peer_request, task);
    const struct run_report *report = &request->message.as_RUN_REPORT;
    const struct hints *hints = &request->reply.as_REMOTE_REPLY.hints;
    /* The first entry of a run is asked for before any record could arrive. */
    if (hints->count > 1) {
        record_write(request, report->run.command);
        use_add(request->peer->tier, &(struct hint){.key = report->run.command});
    }
    if (hints->count > 1 && report->has_compiled)
        record_write(request, report->run.own);
    LIST_EACH (hint, hints)
        use_add(request->peer->tier, hint);
    on_flush(&request->peer->tier->flush);
    request_reply(request, MESSAGE_DONE, NULL);
}

void run_report_begin(struct peer_request *request)
{
    request->task = (struct task){.work = hints_find, .done = on_hints_found};
    if (tier_takes_entries(request->peer))
        db_thread_submit(request->peer->tier->tiers->state->scanner, &request->task);
    else
        request_reply(request, MESSAGE_DONE, NULL);
}
