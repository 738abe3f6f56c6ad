#include "client/compile/batch.h"

#include "client/transport/route.h"
#include "lib/base/clock.h"

#define CANCELLED_TEXT "the compile was cancelled"
#define QUIET_MILLISECONDS 1000

/* A windowed batch may run for hours, so it looks at the files afresh after so many items. */
#define SURVEY_ITEMS 256

/* How many daemons in a row may be lost with nothing finished, before the next route is tried. */
#define MOST_LOSSES 3

struct batch {
    kcache_client *client;
    struct batch_options options;
    struct item_context context;
    struct item *items;
    size_t count, begun, finished;
    uint64_t deadline; /* No item's is sooner. */

    bool cancelled; /* By the application. */
    bool privately; /* The route being taken. */
    size_t waiting; /* Items with a request out on its connection. */
    bool cut_short; /* An item ended while a reply to it was still to come. */
};

static bool item_is_due(const struct batch *batch, const struct item *item)
{
    return item->stage != STAGE_DONE && item->privately == batch->privately;
}

/* After each step of an item's. */
static void item_follow(struct batch *batch, struct item *item)
{
    if (item->stage == STAGE_DONE) {
        batch->finished++;
        if (!batch->options.explain)
            item_log(item, batch->client);
        if (batch->options.on_done)
            batch->options.on_done(batch->options.context, item);
    } else if (batch->context.channel && item_is_due(batch, item)) {
        item->sent = true;
        batch->waiting++;
        item_send(item, &batch->context, (uint32_t)(item - batch->items));
    }
}

static void deadline_note(struct batch *batch, const struct item *item)
{
    if (item->wish.deadline && (!batch->deadline || item->wish.deadline < batch->deadline))
        batch->deadline = item->wish.deadline;
}

static struct item *item_begin(struct batch *batch)
{
    struct item *item = &batch->items[batch->begun++];
    const struct batch_options *options = &batch->options;
    if (!item->wish.deadline && item->wish.request.deadline_ms)
        item->wish.deadline = deadline_after(item->wish.request.deadline_ms);
    deadline_note(batch, item);
    if (options->window && batch->begun % SURVEY_ITEMS == 0)
        survey_release(&batch->context.survey);
    if (batch->cancelled) {
        error_set(&item->error, STATUS_CANCELLED, CANCELLED_TEXT);
        item->log = "";
        item->stage = STAGE_DONE;
    } else if (!options->on_begin || options->on_begin(options->context, item)) {
        item_plan(item, &batch->context, NULL);
    } else {
        item->stage = STAGE_DONE;
    }
    batch->cancelled |= item->stage == STAGE_DONE && item->error.status == STATUS_CANCELLED;
    return item;
}

static void overdue_end(struct batch *batch)
{
    if (milliseconds_until(batch->deadline))
        return;
    batch->deadline = 0;
    for (struct item *item = batch->items; item < batch->items + batch->begun; item++) {
        if (item->stage != STAGE_DONE && milliseconds_until(item->wish.deadline))
            deadline_note(batch, item);
        if (item->stage == STAGE_DONE || milliseconds_until(item->wish.deadline))
            continue;
        if (item->sent && batch->context.channel) {
            channel_send(batch->context.channel, MESSAGE_CANCEL, (uint32_t)(item - batch->items),
                         NULL);
            batch->waiting--;
            batch->cut_short = true;
        }
        struct error error;
        error_set(&error, STATUS_TIMEOUT, "%s was not ready by its deadline", item->plan.title);
        item_abandon(item, batch->client, &error);
        item_follow(batch, item);
    }
}

static bool frame_handle(struct batch *batch, const struct frame *frame, struct arena *scratch,
                         struct error *error)
{
    union message message;
    struct item *item = frame->id < batch->begun ? &batch->items[frame->id] : NULL;
    if (item && item->stage == STAGE_DONE && batch->cut_short)
        return true;
    bool expected = item && item->sent && item_is_due(batch, item) &&
                    (frame->type == MESSAGE_FAILURE ||
                     (item->stage == STAGE_HAND_BACK ? frame->type == MESSAGE_PARCEL
                      : item->stage >= STAGE_LABEL
                          ? frame->type == MESSAGE_DONE
                          : frame->type == MESSAGE_ASK || frame->type == MESSAGE_ANSWER));
    if (!expected)
        return FAIL(error, STATUS_DAEMON, "kcached sent message %u out of turn", frame->type);
    if (!frame_decode(scratch, frame, &message, error))
        return false;

    if (frame->type == MESSAGE_ASK) {
        struct supply supply = survey_answer(scratch, &item->plan.roots, &message.as_ASK);
        channel_send(batch->context.channel, MESSAGE_SUPPLY, frame->id, &supply);
        return true;
    }
    item->sent = false;
    batch->waiting--;
    /* One that the daemon has no room for stays due, and goes again when the rest are answered. */
    if (frame->type != MESSAGE_FAILURE || message.as_FAILURE.status != STATUS_BUSY) {
        item_receive(item, &batch->context, scratch, frame->type, &message);
        item_follow(batch, item);
    }
    return true;
}

/* Asks the application at each lull, and otherwise every so often. */
static bool is_cancelled(const kcache_client *client, bool lull, uint64_t *next_poll)
{
    bool due = client->cancelled && (lull || (*next_poll && !milliseconds_until(*next_poll)));
    if (client->cancelled && (due || !*next_poll))
        *next_poll = deadline_after(CANCEL_POLL_MILLISECONDS);
    return due && client->cancelled(client->context);
}

static bool frame_await(struct batch *batch, struct connection *connection, uint64_t *next_poll,
                        struct error *error)
{
    int milliseconds = batch->client->cancelled ? CANCEL_POLL_MILLISECONDS : QUIET_MILLISECONDS;
    if (batch->deadline && milliseconds_until(batch->deadline) < milliseconds)
        milliseconds = milliseconds_until(batch->deadline);

    struct frame frame;
    struct arena scratch = {0};
    enum channel_wait wait =
        connection_receive(connection, milliseconds, !batch->privately, &frame, error);
    bool going = wait == CHANNEL_QUIET ||
                 (wait == CHANNEL_FRAME && frame_handle(batch, &frame, &scratch, error));
    arena_release(&scratch);
    if (!going)
        return false;
    if (wait == CHANNEL_QUIET && batch->options.on_quiet)
        batch->options.on_quiet(batch->options.context);
    overdue_end(batch);
    batch->cancelled |=
        batch->waiting && is_cancelled(batch->client, wait == CHANNEL_QUIET, next_poll);
    return true;
}

/* Sends all that is due, and handles replies until none is awaited. */
static bool conversation_run(struct batch *batch, struct connection *connection,
                             struct error *error)
{
    batch->context.channel = &connection->channel;
    batch->context.restricted = connection->restricted;
    batch->waiting = 0;
    batch->cut_short = false;
    for (struct item *item = batch->items; item < batch->items + batch->begun; item++) {
        item->sent = false;
        if (item_is_due(batch, item))
            item_follow(batch, item);
    }

    bool going = true;
    for (uint64_t next_poll = 0; going;) {
        while (batch->begun < batch->count && batch->waiting < batch->options.window)
            item_follow(batch, item_begin(batch));
        if (!batch->waiting)
            break;
        going = batch->cancelled ? FAIL(error, STATUS_CANCELLED, CANCELLED_TEXT)
                                 : frame_await(batch, connection, &next_poll, error);
    }
    batch->context.channel = NULL;
    return going;
}

/* Begins items until one is due, if none is yet. */
static bool work_find(struct batch *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        if (i == batch->begun)
            item_follow(batch, item_begin(batch));
        if (item_is_due(batch, &batch->items[i]))
            return true;
    }
    return false;
}

/* False if items are still due, and this route will not finish them. */
static bool route_run(struct batch *batch, struct error *error)
{
    enum route route = batch->privately ? ROUTE_PRIVATE : ROUTE_SHARED;
    for (unsigned losses = 0; batch->finished < batch->count && work_find(batch);) {
        struct connection *connection =
            connection_take(batch->client, route, batch->deadline, error);
        if (!connection && batch->deadline && !milliseconds_until(batch->deadline)) {
            overdue_end(batch);
            continue;
        }
        if (!connection)
            return false;
        size_t finished = batch->finished;
        bool whole = conversation_run(batch, connection, error);
        struct error ignored; /* What is left to send is memos. */
        if (whole && !batch->cut_short &&
            channel_flush(&connection->channel, CANCEL_POLL_MILLISECONDS, &ignored)) {
            connection_return(connection);
            continue;
        }
        losses = whole || batch->finished > finished ? 0 : losses + !connection->reused;
        connections_free(connection);
        bool replaceable =
            error->status == STATUS_DAEMON || (error->status == STATUS_HUNG && batch->privately);
        if (!whole && (!replaceable || losses == MOST_LOSSES))
            return false;
    }
    return true;
}

static void route_abandon(struct batch *batch, const struct error *error)
{
    for (size_t i = 0; i < batch->count; i++) {
        struct item *item = &batch->items[i];
        bool fresh = i == batch->begun;
        if (fresh)
            item_begin(batch);
        bool stranded = item_is_due(batch, item) ||
                        (item->stage != STAGE_DONE && error->status == STATUS_CANCELLED);
        if (stranded)
            item_abandon(item, batch->client, error);
        if (fresh || stranded)
            item_follow(batch, item);
    }
}

void batch_run(kcache_client *client, struct item *items, size_t count,
               const struct batch_options *options)
{
    struct batch batch = {.client = client, .items = items, .count = count};
    if (options)
        batch.options = *options;
    batch.context.groundwork.client = client;
    batch.context.explain = batch.options.explain;
    while (!batch.options.window && batch.begun < count)
        item_follow(&batch, item_begin(&batch));

    struct error error = {STATUS_OK};
    if (!route_run(&batch, &error))
        route_abandon(&batch, &error);
    batch.privately = true;
    if (!route_run(&batch, &error))
        route_abandon(&batch, &error);
    survey_release(&batch.context.survey);
}
