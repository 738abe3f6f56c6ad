#include "client/request/batch.h"

#include "client/request/leases.h"
#include "client/transport/route.h"
#include "lib/base/clock.h"

#define CANCELLED_TEXT "the compile was cancelled"
#define QUIET_MILLISECONDS 1000
#define LEASE_STEP_MILLISECONDS 50

/* A batch with a window may run for hours, so it forgets what it knows of the files after this many
 * requests. */
#define REQUESTS_PER_DEPENDENCY_CHECKER 256

/* How many daemons in a row may be lost with nothing finished, before the next route is tried. */
#define MAX_LOSSES 3

struct batch {
    kcache_client *client;
    struct batch_options options;
    struct batch_context context;
    struct pending_request *requests;
    size_t count, begun, finished;
    uint64_t deadline; /* No unfinished request has an earlier deadline. */

    struct leases leases;

    bool cancelled; /* The application has cancelled the batch. */
    bool privately; /* The batch is now using a private daemon. */
    size_t waiting; /* The number of requests that await a reply. */
    bool cut_short; /* A request ended while its reply was still to come. */
};

/* A request is due if it is unfinished and belongs to the current route: a private daemon if
 * `batch->privately` is set, and otherwise the shared daemon. */
static bool request_is_due(const struct batch *batch, const struct pending_request *pending)
{
    return pending->stage != STAGE_DONE && pending->privately == batch->privately;
}

/* Runs after each step of a request. Reports the request if it is done, and otherwise sends its
 * next message if it belongs on the current connection. */
static void request_dispatch(struct batch *batch, struct pending_request *pending)
{
    if (pending->stage == STAGE_DONE) {
        batch->finished++;
        lease_remove(&batch->leases, pending);
        request_release_runner(pending);
        if (!batch->options.explain)
            request_log(pending, batch->client);
        if (batch->options.on_done)
            batch->options.on_done(batch->options.context, pending);
    } else if (batch->context.channel && request_is_due(batch, pending)) {
        pending->sent = true;
        batch->waiting++;
        request_send(pending, &batch->context, (uint32_t)(pending - batch->requests));
    }
}

static void deadline_note(struct batch *batch, const struct pending_request *pending)
{
    if (pending->spec.deadline && (!batch->deadline || pending->spec.deadline < batch->deadline))
        batch->deadline = pending->spec.deadline;
}

static struct pending_request *request_begin(struct batch *batch)
{
    struct pending_request *pending = &batch->requests[batch->begun++];
    const struct batch_options *options = &batch->options;
    if (!pending->spec.deadline && pending->spec.request.deadline_ms)
        pending->spec.deadline = deadline_after(pending->spec.request.deadline_ms);
    deadline_note(batch, pending);
    if (options->window && batch->begun % REQUESTS_PER_DEPENDENCY_CHECKER == 0)
        dependency_checker_release(&batch->context.checker);
    if (batch->cancelled) {
        error_set(&pending->error, STATUS_CANCELLED, CANCELLED_TEXT);
        pending->log = "";
        pending->stage = STAGE_DONE;
    } else if (!options->on_begin || options->on_begin(options->context, pending)) {
        request_plan(pending, &batch->context, NULL);
        request_try_published(pending, &batch->context);
    } else {
        pending->stage = STAGE_DONE;
    }
    batch->cancelled |= pending->stage == STAGE_DONE && pending->error.status == STATUS_CANCELLED;
    return pending;
}

static void overdue_requests_end(struct batch *batch)
{
    if (milliseconds_until(batch->deadline))
        return;
    batch->deadline = 0;
    for (struct pending_request *pending = batch->requests;
         pending < batch->requests + batch->begun; pending++) {
        if (pending->stage != STAGE_DONE && milliseconds_until(pending->spec.deadline))
            deadline_note(batch, pending);
        if (pending->stage == STAGE_DONE || milliseconds_until(pending->spec.deadline))
            continue;
        if (pending->sent && batch->context.channel) {
            channel_send(batch->context.channel, MESSAGE_CANCEL,
                         (uint32_t)(pending - batch->requests), NULL);
            batch->waiting--;
            batch->cut_short = true;
        }
        struct error error;
        error_set(&error, STATUS_TIMEOUT, "%s was not ready by its deadline", pending->plan.title);
        request_abandon(pending, batch->client, &error);
        request_dispatch(batch, pending);
    }
}

static bool frame_handle(struct batch *batch, const struct frame *frame, struct arena *scratch,
                         struct error *error)
{
    union message message;
    struct pending_request *pending = frame->id < batch->begun ? &batch->requests[frame->id] : NULL;
    if (pending && pending->stage == STAGE_DONE && batch->cut_short)
        return true;
    bool expected =
        pending && pending->sent && request_is_due(batch, pending) &&
        (frame->type == MESSAGE_FAILURE ||
         (pending->stage == STAGE_COPY_TO_SHARED ? frame->type == MESSAGE_PACKED_ENTRY
          : pending->stage >= STAGE_LABEL        ? frame->type == MESSAGE_DONE
                                                 : frame->type == MESSAGE_FILE_REQUEST ||
                                                (frame->type == MESSAGE_LEASE &&
                                                 pending->plan.submission.mode == SUBMIT_LEASE) ||
                                                frame->type == MESSAGE_ANSWER));
    if (!expected)
        return FAIL(error, STATUS_DAEMON, "kcached sent message %u out of turn", frame->type);
    if (!frame_decode(scratch, frame, &message, error))
        return false;

    if (frame->type == MESSAGE_FILE_REQUEST) {
        struct file_reply file_reply =
            dependencies_answer(scratch, &pending->plan.paths, &message.as_FILE_REQUEST);
        channel_send(batch->context.channel, MESSAGE_FILE_REPLY, frame->id, &file_reply);
        return true;
    }
    if (frame->type == MESSAGE_LEASE) {
        lease_add(&batch->leases, pending);
        return true;
    }
    lease_remove(&batch->leases, pending);
    pending->sent = false;
    batch->waiting--;
    /* A request that the daemon has no room for stays due, and is sent again when the other
     * requests have been answered. */
    if (frame->type != MESSAGE_FAILURE || message.as_FAILURE.status != STATUS_BUSY) {
        request_receive(pending, &batch->context, scratch, frame->type, &message);
        request_dispatch(batch, pending);
    }
    return true;
}

/* Calls the application's cancel callback whenever the daemon is quiet, and otherwise once in each
 * CANCEL_POLL_MILLISECONDS. */
static bool is_cancelled(const kcache_client *client, bool quiet, uint64_t *next_poll)
{
    bool due = client->cancelled && (quiet || (*next_poll && !milliseconds_until(*next_poll)));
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
    published_reader_flush(&batch->context.published);
    enum channel_wait wait = connection_receive(connection, batch->leases.first ? 0 : milliseconds,
                                                !batch->privately, &frame, error);
    bool running = wait == CHANNEL_QUIET ||
                   (wait == CHANNEL_FRAME && frame_handle(batch, &frame, &scratch, error));
    arena_release(&scratch);
    if (!running)
        return false;
    /* While a job runs here, the batch sleeps on that job, and only looks at the daemon's socket.
     */
    bool quiet = wait == CHANNEL_QUIET;
    if (batch->leases.first)
        quiet = leases_step(&batch->leases, batch->client, &connection->channel,
                            quiet ? LEASE_STEP_MILLISECONDS : 0);
    if (quiet && batch->options.on_quiet)
        batch->options.on_quiet(batch->options.context);
    overdue_requests_end(batch);
    batch->cancelled |= batch->waiting && is_cancelled(batch->client, quiet, next_poll);
    return true;
}

/* Sends every request that is due, and handles replies until no reply is awaited. */
static bool conversation_run(struct batch *batch, struct connection *connection,
                             struct error *error)
{
    batch->context.channel = &connection->channel;
    batch->context.restricted = connection->restricted;
    batch->waiting = 0;
    batch->cut_short = false;
    batch->leases = (struct leases){0};
    for (struct pending_request *pending = batch->requests;
         pending < batch->requests + batch->begun; pending++) {
        pending->sent = false;
        if (request_is_due(batch, pending))
            request_dispatch(batch, pending);
    }

    bool running = true;
    for (uint64_t next_poll = 0; running;) {
        while (batch->begun < batch->count && batch->waiting < batch->options.window)
            request_dispatch(batch, request_begin(batch));
        if (!batch->waiting)
            break;
        running = batch->cancelled ? FAIL(error, STATUS_CANCELLED, CANCELLED_TEXT)
                                   : frame_await(batch, connection, &next_poll, error);
    }
    batch->context.channel = NULL;
    return running;
}

/* Returns whether any request is due on this route. Begins more requests until one is due. */
static bool due_request_find(struct batch *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        if (i == batch->begun)
            request_dispatch(batch, request_begin(batch));
        if (request_is_due(batch, &batch->requests[i]))
            return true;
    }
    return false;
}

/* Runs the unfinished requests that belong to the current route, and reconnects if the daemon is
 * lost. Returns false if the route fails before they finish. The caller must then call
 * route_abandon. */
static bool route_run(struct batch *batch, struct error *error)
{
    enum route route = batch->privately ? ROUTE_PRIVATE : ROUTE_SHARED;
    for (unsigned losses = 0; batch->finished < batch->count && due_request_find(batch);) {
        published_reader_flush(&batch->context.published);
        struct connection *connection =
            connection_take(batch->client, route, batch->deadline, error);
        if (!connection && batch->deadline && !milliseconds_until(batch->deadline)) {
            overdue_requests_end(batch);
            continue;
        }
        if (!connection)
            return false;
        size_t finished = batch->finished;
        bool completed = conversation_run(batch, connection, error);
        struct error ignored; /* Only stat cache updates are left to send. */
        if (completed && !batch->cut_short &&
            channel_flush(&connection->channel, CANCEL_POLL_MILLISECONDS, &ignored)) {
            connection_return(connection);
            if (!batch->privately && !batch->options.window &&
                published_needs_handover(batch->client))
                route_note_requests(batch->client, batch->count);
            continue;
        }
        losses = completed || batch->finished > finished ? 0 : losses + !connection->reused;
        connections_free(connection);
        bool replaceable =
            error->status == STATUS_DAEMON || (error->status == STATUS_HUNG && batch->privately);
        if (!completed && (!replaceable || losses == MAX_LOSSES))
            return false;
    }
    return true;
}

static void route_abandon(struct batch *batch, const struct error *error)
{
    for (size_t i = 0; i < batch->count; i++) {
        struct pending_request *pending = &batch->requests[i];
        bool fresh = i == batch->begun;
        if (fresh)
            request_begin(batch);
        bool unserved = request_is_due(batch, pending) ||
                        (pending->stage != STAGE_DONE && error->status == STATUS_CANCELLED);
        if (unserved)
            request_abandon(pending, batch->client, error);
        if (fresh || unserved)
            request_dispatch(batch, pending);
    }
}

void batch_run(kcache_client *client, struct pending_request *requests, size_t count,
               const struct batch_options *options)
{
    struct batch batch = {.client = client, .requests = requests, .count = count};
    if (options)
        batch.options = *options;
    batch.context.planning.client = client;
    batch.context.explain = batch.options.explain;
    while (!batch.options.window && batch.begun < count)
        request_dispatch(&batch, request_begin(&batch));

    struct error error = {STATUS_OK};
    if (!route_run(&batch, &error))
        route_abandon(&batch, &error);
    batch.privately = true;
    if (!route_run(&batch, &error))
        route_abandon(&batch, &error);
    published_reader_flush(&batch.context.published);
    dependency_checker_release(&batch.context.checker);
}

/* The caller's kcache.h may be older or newer than the library's, so the stride of the array is the
 * size that the caller set. */
bool batch_fill(struct pending_request *pending, const struct job_spec *common,
                const kcache_request *requests, size_t count, struct error *error)
{
    const char *next = (const char *)requests;
    for (size_t i = 0; i < count; i++, next += requests->size) {
        if (!options_copy(&pending[i].spec.request, sizeof pending[i].spec.request, next,
                          "kcache_request", error))
            return false;
        pending[i].spec.kind = common->kind;
        pending[i].spec.by_label = common->by_label;
        if (pending[i].spec.request.size != requests->size)
            return FAIL(error, STATUS_INVALID, "the requests of one batch must have one size");
    }
    return true;
}
