#include "client/compile/batch.h"

#include "client/compile/diagnosis.h"
#include "client/compile/journal.h"
#include "client/compile/survey.h"
#include "client/transport/connection.h"
#include "proto/clock.h"

#define CANCEL_POLL_MILLISECONDS 100

/* How many daemons in a row may be lost with nothing finished, before the next route is tried. */
#define MOST_LOSSES 3
#define MOST_RETRIES 3

/* Each rejection rules out at least one more entry, so only a store gone mad gets this far. */
#define MOST_REJECTIONS 1000

struct batch {
    kcache_client *client;
    struct groundwork groundwork;
    struct item *items;
    size_t count;
    bool explain;

    bool privately; /* The route being taken. */
    struct channel *channel;
    size_t waiting; /* Items with a request out on that channel. */
    struct survey survey;
};

void item_release(struct item *item)
{
    kcache_artifact_free(item->artifact);
    plan_release(&item->plan);
}

static bool item_is_due(const struct batch *batch, const struct item *item)
{
    return item->stage != STAGE_DONE && item->privately == batch->privately;
}

static void item_finish(struct batch *batch, struct item *item)
{
    item->stage = STAGE_DONE;
    if (!batch->explain)
        journal_write(batch->client, item);
}

static void item_fail(struct batch *batch, struct item *item, const struct error *error)
{
    item->error = *error;
    item_finish(batch, item);
}

static void item_plan(struct batch *batch, struct item *item, const char *untracked)
{
    struct plan *plan = &item->plan;
    struct error error;
    plan_release(plan);
    item->stage = STAGE_LOOKUP;
    item->log = "";
    item->fallback = NULL;
    item->reasons = (struct pairs){0};
    if (!plan_make(plan, &batch->groundwork, &item->wish, untracked, &error)) {
        item_fail(batch, item, &error);
        return;
    }

    if (batch->explain)
        plan->submission.mode = SUBMIT_EXPLAIN;
    if (batch->explain || plan->uncacheable)
        item->stage = STAGE_SUBMIT;
    item->privately |= batch->client->is_private || plan->uncacheable;
    if (!plan->uncacheable)
        return;
    LIST_PUSH(&plan->arena, &item->reasons, {"uncacheable", plan->uncacheable});
    if (plan->submission.mode != SUBMIT_UNCACHED) {
        diagnosis_of_miss(item, &batch->groundwork);
        item_finish(batch, item);
    }
}

static void item_send(struct batch *batch, struct item *item)
{
    struct submission *submission = &item->plan.submission;
    uint32_t id = (uint32_t)(item - batch->items);
    batch->waiting++;
    if (item->stage == STAGE_LOOKUP) {
        channel_send(batch->channel, MESSAGE_LOOKUP, id, &submission->query);
        return;
    }
    if (item->stage == STAGE_LABEL) {
        channel_send(batch->channel, MESSAGE_LABEL, id,
                     &(struct labelling){item->wish.request.label, item->key});
        return;
    }
    if (!submission->origin && !item->wish.request.source && item->wish.want != WANT_LINK)
        submission->origin = path_resolve(&item->plan.arena, item->wish.request.path);
    channel_send(batch->channel, MESSAGE_SUBMIT, id, submission);
    submission->retract = (struct hash){{0}};
}

/* The daemon did not get as far as a result. Some of its reasons have a remedy on this side. */
static void failure_handle(struct batch *batch, struct item *item, const struct failure *failure)
{
    struct error error;
    failure_raise(failure, &error);
    bool retry = error.status == STATUS_RETRY && item->retries++ < MOST_RETRIES;
    bool untracked =
        error.status == STATUS_UNTRACKED && !item->plan.uncacheable && !item->wish.captured;
    bool unserved = error.status == STATUS_DAEMON || error.status >= STATUS_RETRY;

    if (retry || untracked) {
        batch->groundwork.searched = false;
        item_plan(batch, item, untracked ? error.text : NULL);
        item->plan.submission.counted = true;
    } else if (unserved && !item->privately && !item->wish.captured) {
        item->privately = true;
        item->fallback = arena_text(&item->plan.arena, error.text);
    } else {
        diagnosis_of_failure(item, &batch->groundwork, &error);
        item_finish(batch, item);
    }
}

static void rejection_add(struct item *item, const struct answer *answer,
                          const struct manifest *manifest, const struct difference *difference)
{
    struct plan *plan = &item->plan;
    struct submission *submission = &plan->submission;
    struct rejection rejection = {answer->key, difference->now};
    rejection.seen.path = arena_text(&plan->arena, rejection.seen.path);
    if (!submission->rejections.count)
        submission->cause = difference_explain(&plan->arena, &plan->roots, manifest, difference);
    LIST_PUSH(&plan->arena, &submission->rejections, rejection);

    if (answer->outcome != OUTCOME_HIT)
        submission->counted = true;
    else if (submission->mode != SUBMIT_EXPLAIN)
        submission->retract = answer->key;
    item->stage = STAGE_SUBMIT;
}

/* Whether the answer was made from files like ours. If not, the item is set to ask again. */
static bool answer_check(struct batch *batch, struct item *item, struct arena *scratch,
                         const struct answer *answer, const struct manifest *manifest)
{
    /* A compile takes long enough that what the lookups saw is no longer worth going by. */
    struct survey fresh = {0};
    struct survey *survey = answer->outcome == OUTCOME_HIT ? &batch->survey : &fresh;
    struct plan *plan = &item->plan;
    struct comparison comparison;
    bool compared =
        survey_compare(survey, scratch, &plan->roots, manifest, answer->memo, 1, &comparison);
    survey_release(&fresh);

    if (compared && comparison.differences.count)
        rejection_add(item, answer, manifest, comparison.differences.items);
    else if (compared && comparison.fresher_memo.size && !answer->failure.status)
        channel_send(batch->channel, MESSAGE_MEMO, 0,
                     &(struct memo){plan->submission.query, answer->key, comparison.fresher_memo});

    struct error error;
    if (!compared || plan->arena.failed)
        error_set(&error, STATUS_MEMORY, "out of memory");
    else if (plan->submission.rejections.count > MOST_REJECTIONS)
        error_set(&error, STATUS_DAEMON, "kcached keeps offering entries that do not match");
    else
        return !comparison.differences.count;
    item_fail(batch, item, &error);
    return false;
}

static void reasons_keep(struct item *item, const struct answer *answer)
{
    struct arena *arena = &item->plan.arena;
    if (answer->reasons.count)
        item->reasons = (struct pairs){0};
    item->nearest = answer->nearest;
    LIST_EACH (reason, &answer->reasons)
        LIST_PUSH(arena, &item->reasons,
                  {arena_text(arena, reason->name), arena_text(arena, reason->value)});
}

static const char *log_map(struct item *item, const struct manifest *manifest, const char *log)
{
    struct plan *plan = &item->plan;
    if (!*log && !*plan->notes)
        return "";
    log = roots_map_log(&plan->arena, &plan->roots, plan->request.name, manifest, log);
    return arena_format(&plan->arena, "%s%s", plan->notes, log);
}

static void artifact_take(struct batch *batch, struct item *item, const struct answer *answer,
                          const struct manifest *manifest)
{
    item->artifact = artifact_new(answer, &item->error);
    if (item->artifact) {
        artifact_restrict(&item->artifact->record, item->plan.submission.query.arch);
        item->log = log_map(item, manifest, item->artifact->record.log);
        item->log_padding = item->artifact->record.log_padding;
        item->artifact->log = arena_text(&item->artifact->arena, item->log);
        if (item->artifact->arena.failed || item->plan.arena.failed) {
            kcache_artifact_free(item->artifact);
            item->artifact = NULL;
            error_set(&item->error, STATUS_MEMORY, "out of memory");
        }
    }
    item->key = answer->key;
    if (*answer->unstored)
        item->fallback = arena_text(&item->plan.arena, answer->unstored);
    if (item->artifact && !text_is_empty(item->wish.request.label) &&
        item->wish.want != WANT_FETCH && !item->plan.uncacheable && !batch->explain)
        item->stage = STAGE_LABEL;
    else
        item_finish(batch, item);
}

static void answer_handle(struct batch *batch, struct item *item, struct arena *scratch,
                          const struct answer *answer)
{
    struct manifest manifest;
    struct error error;
    reasons_keep(item, answer);
    if (!answer->outcome && item->stage == STAGE_LOOKUP && item->wish.want != WANT_FETCH) {
        item->stage = STAGE_SUBMIT;
    } else if (!answer->outcome) {
        diagnosis_of_miss(item, &batch->groundwork);
        item_finish(batch, item);
    } else if (!record_decode(scratch, &manifest_schema, answer->manifest, &manifest, &error)) {
        item_fail(batch, item, &error);
    } else if (answer->outcome == OUTCOME_JOINED && answer->failure.status &&
               answer->failure.status != STATUS_COMPILE) {
        /* It may be down to a file that the other client could not supply, which no manifest
         * records. Such failures come quickly, so each client has its own. */
        item->plan.submission.counted = true;
    } else if (answer->outcome == OUTCOME_COMPILED ||
               answer_check(batch, item, scratch, answer, &manifest)) {
        if (!answer->failure.status) {
            artifact_take(batch, item, answer, &manifest);
            return;
        }
        item->log = log_map(item, &manifest, answer->failure.log);
        item->log_padding = answer->failure.log_padding;
        failure_handle(batch, item, &answer->failure);
    }
}

/* A label that could not be set is a later miss, and no reason to withhold the kernel now. */
static void label_finish(struct batch *batch, struct item *item, const char *problem)
{
    if (problem)
        item->fallback = arena_text(&item->plan.arena, problem);
    item_finish(batch, item);
}

static bool frame_handle(struct batch *batch, const struct frame *frame, struct arena *scratch,
                         struct error *error)
{
    union message message;
    struct item *item = frame->id < batch->count ? &batch->items[frame->id] : NULL;
    bool expected = frame->type == MESSAGE_ASK || frame->type == MESSAGE_ANSWER ||
                    frame->type == MESSAGE_FAILURE || frame->type == MESSAGE_DONE;
    if (!item || !item_is_due(batch, item) || !expected ||
        (frame->type == MESSAGE_DONE && item->stage != STAGE_LABEL))
        return FAIL(error, STATUS_DAEMON, "kcached sent message %u out of turn", frame->type);
    if (!frame_decode(scratch, frame, &message, error))
        return false;

    if (frame->type == MESSAGE_ASK) {
        struct supply supply = survey_supply(scratch, &item->plan.roots, message.as_ASK.path);
        channel_send(batch->channel, MESSAGE_SUPPLY, frame->id, &supply);
        return true;
    }
    batch->waiting--;
    if (item->stage == STAGE_LABEL)
        label_finish(batch, item, frame->type == MESSAGE_FAILURE ? message.as_FAILURE.text : NULL);
    else if (frame->type == MESSAGE_ANSWER)
        answer_handle(batch, item, scratch, &message.as_ANSWER);
    else
        failure_handle(batch, item, &message.as_FAILURE);
    if (item_is_due(batch, item))
        item_send(batch, item);
    return true;
}

/* Sends all that is due, and handles replies until none is awaited. */
static bool conversation_run(struct batch *batch, struct error *error)
{
    const kcache_client *client = batch->client;
    batch->waiting = 0;
    for (size_t i = 0; i < batch->count; i++)
        if (item_is_due(batch, &batch->items[i]))
            item_send(batch, &batch->items[i]);

    uint64_t next_poll = 0;
    while (batch->waiting) {
        struct frame frame;
        struct arena scratch = {0};
        enum channel_wait wait = channel_receive(
            batch->channel, client->cancelled ? CANCEL_POLL_MILLISECONDS : -1, &frame, error);
        bool going = wait == CHANNEL_QUIET ||
                     (wait == CHANNEL_FRAME && frame_handle(batch, &frame, &scratch, error));
        arena_release(&scratch);
        if (!going)
            return false;

        if (!client->cancelled || !batch->waiting)
            continue;
        uint64_t now = clock_microseconds();
        bool due = wait == CHANNEL_QUIET || (next_poll && now >= next_poll);
        if (due && client->cancelled(client->context))
            return FAIL(error, STATUS_CANCELLED, "the compile was cancelled");
        if (due || !next_poll)
            next_poll = now + CANCEL_POLL_MILLISECONDS * MILLISECOND;
    }
    return channel_flush(batch->channel, error);
}

static size_t due_count(const struct batch *batch)
{
    size_t count = 0;
    for (size_t i = 0; i < batch->count; i++)
        count += item_is_due(batch, &batch->items[i]);
    return count;
}

/* False if items are still due, and this route will not finish them. */
static bool route_run(struct batch *batch, struct error *error)
{
    enum route route = batch->privately ? ROUTE_PRIVATE : ROUTE_SHARED;
    unsigned losses = 0;
    for (size_t due; (due = due_count(batch));) {
        struct connection *connection = connection_take(batch->client, route, error);
        if (!connection)
            return false;
        batch->channel = &connection->channel;
        if (conversation_run(batch, error)) {
            connection_return(batch->client, connection);
            continue;
        }
        losses = due_count(batch) < due ? 0 : losses + !connection->reused;
        connections_free(connection);
        if (error->status != STATUS_DAEMON || losses == MOST_LOSSES)
            return false;
    }
    return true;
}

/* Moves what is left to a private daemon where that can help, and fails the rest. */
static void route_abandon(struct batch *batch, const struct error *error)
{
    bool final =
        batch->privately || error->status == STATUS_CANCELLED || error->status == STATUS_MEMORY;
    for (struct item *item = batch->items; item < batch->items + batch->count; item++) {
        if (item->stage == STAGE_DONE || (!final && item->privately))
            continue;
        if (item->stage == STAGE_LABEL) {
            label_finish(batch, item, error->text);
        } else if (final || item->plan.submission.mode != SUBMIT_COMPILE ||
                   item->wish.want == WANT_FETCH || item->wish.captured) {
            item_fail(batch, item, error);
        } else {
            item->privately = true;
            item->fallback = arena_text(&item->plan.arena, error->text);
        }
    }
}

void batch_run(kcache_client *client, struct item *items, size_t count, bool explain)
{
    struct batch batch = {.client = client, .items = items, .count = count, .explain = explain};
    batch.groundwork.client = client;
    for (size_t i = 0; i < count; i++)
        item_plan(&batch, &items[i], NULL);

    struct error error;
    if (!route_run(&batch, &error))
        route_abandon(&batch, &error);
    batch.privately = true;
    if (!route_run(&batch, &error))
        route_abandon(&batch, &error);
    survey_release(&batch.survey);
}
