#include "daemon/pool/remote_client.h"

#include "daemon/log.h"
#include "lib/base/linked_list.h"
#include "lib/base/memory.h"
#include "proto/remote_config.h"

#include <stdlib.h>

#define UPLOAD_MILLISECONDS 600000 /* The helper gives up on a stalled upload sooner. */
#define UPKEEP_MILLISECONDS 86400000
#define CREDENTIALS_MILLISECONDS 10000
#define IDLE_MILLISECONDS 60000
#define FIRST_BACKOFF_MILLISECONDS 30000
#define MAX_BACKOFF_MILLISECONDS 600000

/* How many failures in a row start a back-off. One bad object or one brief outage is no reason to
 * stop using the remote. */
#define MAX_FAILURES 3

struct helper {
    struct remote_client *client; /* NULL once the helper has been killed. */
    uv_process_t process;
    struct stream stream;
    int open_handles;
};

static void on_turn(uv_timer_t *timer);

static void turn_schedule(struct remote_client *client)
{
    client->idle = false;
    uv_timer_start(&client->timer, on_turn, 0, 0);
}

static void helper_kill(struct remote_client *client)
{
    struct helper *helper = client->helper;
    if (!helper)
        return;
    client->helper = NULL;
    helper->client = NULL;
    if (!uv_is_closing((uv_handle_t *)&helper->process))
        /* Killing the process group also kills any command that the helper is running. */
        uv_kill(-helper->process.pid, SIGKILL);
    stream_close(&helper->stream);
}

void remote_call_drop(struct remote_call *call)
{
    LINKED_REMOVE(call->queue->running, call);
    call->queue->taken--;
    turn_schedule(call->queue->client);
}

uint64_t remote_queue_backoff(const struct remote_queue *queue)
{
    uint64_t passed = uv_now(queue->client->loop) - queue->failed_at;
    return passed < queue->backoff_ms ? queue->backoff_ms - passed : 0;
}

static void queue_back_off(struct remote_queue *queue, const struct error *error)
{
    if (!remote_queue_backoff(queue)) {
        queue->backoff_ms = queue->backoff_ms ? 2 * queue->backoff_ms : FIRST_BACKOFF_MILLISECONDS;
        if (queue->backoff_ms > MAX_BACKOFF_MILLISECONDS)
            queue->backoff_ms = MAX_BACKOFF_MILLISECONDS;
        log_line(LOG_WARNING, "%s; no %s for %u s", error->text, queue->name,
                 (unsigned)(queue->backoff_ms / 1000));
    }
    queue->failed_at = uv_now(queue->client->loop);
}

static void remote_call_fail(struct remote_call *call, const struct error *error)
{
    struct remote_queue *queue = call->queue;
    queue->last_error = *error;
    queue->erred_at = uv_now(queue->client->loop);
    /* Calls that were under way together failed for the same cause, so they count as one
     * failure. */
    queue->failures += call->failures_when_sent >= queue->failures;
    if (queue->failures >= MAX_FAILURES)
        queue_back_off(queue, error);
    remote_call_drop(call);
    call->on_ended(call, NULL, error, true);
}

static struct remote_call *remote_call_find(struct remote_client *client, uint32_t id)
{
    for (size_t i = 0; id && i < QUEUE_COUNT; i++)
        for (struct remote_call *call = client->queues[i].running; call; call = call->next)
            if (call->id == id)
                return call;
    return NULL;
}

static void deadline_extend(struct remote_call *call, const struct frame *frame)
{
    struct arena arena = {0};
    struct remote_progress progress;
    struct error ignored;
    uint64_t now = uv_now(call->queue->client->loop);
    if (frame_decode(&arena, frame, &progress, &ignored) &&
        now + progress.milliseconds > call->deadline)
        call->deadline = now + progress.milliseconds;
    arena_release(&arena);
}

static void on_frame(struct stream *stream, const struct frame *frame)
{
    struct remote_call *call =
        remote_call_find(CONTAINER_OF(stream, struct helper, stream)->client, frame->id);
    if (call && frame->type == MESSAGE_PROGRESS) {
        deadline_extend(call, frame);
    } else if (call && frame->type == MESSAGE_FAILURE) {
        struct arena arena = {0};
        struct failure failure;
        struct error error;
        if (frame_decode(&arena, frame, &failure, &error))
            failure_raise(&failure, &error);
        remote_call_fail(call, &error);
        arena_release(&arena);
    } else if (call) {
        struct remote_queue *queue = call->queue;
        if (!remote_queue_backoff(queue) || call->ignores_backoff_since > queue->failed_at)
            queue->backoff_ms = queue->failures = queue->last_error.status = 0;
        remote_call_drop(call);
        call->on_ended(call, frame, NULL, true);
    }
}

static void helper_unref(struct helper *helper)
{
    if (--helper->open_handles == 0)
        free(helper);
}

static void on_stream_closed(struct stream *stream)
{
    struct helper *helper = CONTAINER_OF(stream, struct helper, stream);
    struct remote_client *client = helper->client;
    if (client) {
        helper_kill(client);
        turn_schedule(client);
    }
    helper_unref(helper);
}

static void on_process_closed(uv_handle_t *handle)
{
    helper_unref(CONTAINER_OF(handle, struct helper, process));
}

static void on_process_exit(uv_process_t *process, int64_t status, int signal)
{
    (void)status;
    (void)signal;
    uv_close((uv_handle_t *)process, on_process_closed);
}

static void helper_spawn(struct remote_client *client)
{
    struct helper *helper = client->helper = memory_new(sizeof *helper);
    *helper = (struct helper){.client = client, .open_handles = 2};
    client->helpers++;
    helper->stream = (struct stream){.on_frame = on_frame, .on_closed = on_stream_closed};
    stream_init(&helper->stream, client->loop);
    if (stream_spawn(&helper->stream, &helper->process, client->program, on_process_exit) == 0) {
        stream_send(&helper->stream, MESSAGE_REMOTE_CONFIG, 0, client->remote);
        return;
    }
    uv_close((uv_handle_t *)&helper->process, on_process_closed);
    helper_kill(client);
}

void remote_call_send(struct remote_call *call, const struct remote_request *message)
{
    struct remote_client *client = call->queue->client;
    if (!client->helper && !client->stopping)
        helper_spawn(client);
    call->id = ++client->last_id ? client->last_id : ++client->last_id;
    call->helper = client->helpers;
    call->failures_when_sent = call->queue->failures;
    call->deadline = uv_now(client->loop) + call->queue->milliseconds;
    /* Allow extra time to get credentials. The helper still applies the timeout to the network. */
    if (remote_config_fetches_credentials(client->remote))
        call->deadline += CREDENTIALS_MILLISECONDS;
    if (client->helper)
        stream_send(&client->helper->stream, MESSAGE_REMOTE_REQUEST, call->id, message);
    turn_schedule(client);
}

static void queue_fail_overdue(struct remote_queue *queue)
{
    struct remote_client *client = queue->client;
    struct error error;
    struct remote_call *call;
    struct remote_call *next;
    LINKED_EACH_SAFE (queue->running, call, next) {
        if (call->id && client->stopping)
            error_set(&error, STATUS_IO, "the daemon stopped before %s answered",
                      client->remote->address);
        else if (call->id && (!client->helper || call->helper != client->helpers))
            error_set(&error, STATUS_IO, "%s did not start, or died: is libcurl installed?",
                      client->program);
        else if (call->id && call->deadline <= uv_now(client->loop))
            error_set(&error, STATUS_TIMEOUT, "%s gave no answer in %g s (KCACHE_REMOTE_TIMEOUT)",
                      client->remote->address, (double)queue->milliseconds / 1000);
        else
            continue;
        remote_call_fail(call, &error);
    }
}

static void queue_advance(struct remote_queue *queue)
{
    for (struct remote_call *call; (call = queue->waiting);) {
        bool refused = queue->client->stopping || (remote_queue_backoff(queue) &&
                                                   call->ignores_backoff_since <= queue->failed_at);
        if (!refused && queue->taken == queue->slots)
            return;
        LINKED_REMOVE(queue->waiting, call);
        call->is_waiting = false;
        if (refused) {
            call->on_ended(call, NULL, &queue->last_error, false);
            continue;
        }
        LINKED_APPEND(queue->running, call);
        queue->taken++;
        call->on_slot(call);
    }
}

static void on_idle(uv_timer_t *timer)
{
    struct remote_client *client = timer->data;
    helper_kill(client);
    client->idle = true;
    for (size_t i = 0; i < QUEUE_COUNT; i++)
        client->idle &= !remote_queue_backoff(&client->queues[i]);
    if (client->idle)
        client->on_idle(client);
    else
        uv_timer_start(timer, on_idle, MAX_BACKOFF_MILLISECONDS, 0);
}

static void on_timer_closed(uv_handle_t *handle)
{
    struct remote_client *client = handle->data;
    client->on_stopped(client);
}

static void on_turn(uv_timer_t *timer)
{
    struct remote_client *client = timer->data;
    for (size_t i = 0; i < QUEUE_COUNT; i++) {
        queue_fail_overdue(&client->queues[i]);
        queue_advance(&client->queues[i]);
    }
    if (uv_is_active((uv_handle_t *)timer))
        return; /* The work above has already scheduled another turn. */

    uint64_t soonest = UINT64_MAX;
    size_t taken = 0;
    for (size_t i = 0; i < QUEUE_COUNT; i++) {
        taken += client->queues[i].taken;
        for (struct remote_call *call = client->queues[i].running; call; call = call->next)
            if (call->id && call->deadline < soonest)
                soonest = call->deadline;
    }
    if (soonest != UINT64_MAX)
        uv_timer_start(timer, on_turn, soonest - uv_now(client->loop), 0);
    else if (taken)
        /* The calls that hold slots are still being prepared. Sending or dropping them schedules
         * another turn. */
        uv_timer_stop(timer);
    else if (client->stopping)
        uv_close((uv_handle_t *)timer, on_timer_closed);
    else
        uv_timer_start(timer, on_idle, IDLE_MILLISECONDS, 0);
}

void remote_call_start(struct remote_call *call, struct remote_queue *queue)
{
    call->queue = queue;
    call->is_waiting = true;
    LINKED_APPEND(queue->waiting, call);
    turn_schedule(queue->client);
}

void remote_call_hasten(struct remote_call *call)
{
    struct remote_queue *queue = call->queue;
    if (!call->is_waiting)
        return;
    LINKED_REMOVE(queue->waiting, call);
    call->next = queue->waiting;
    call->prev = call->next ? call->next->prev : call;
    if (call->next)
        call->next->prev = call;
    queue->waiting = call;
}

bool remote_queue_has_just_failed(const struct remote_queue *queue)
{
    return queue->last_error.status &&
           uv_now(queue->client->loop) - queue->erred_at < FIRST_BACKOFF_MILLISECONDS;
}

void remote_client_start(struct remote_client *client)
{
    uint64_t brief = client->remote->fetch_milliseconds;
    const struct remote_queue queues[QUEUE_COUNT] = {
        [QUEUE_FETCHES] = {client, "fetches", 16, .milliseconds = brief},
        [QUEUE_PREFETCHES] = {client, "prefetches", 32, .milliseconds = brief},
        [QUEUE_UPLOADS] = {client, "uploads", 8, .milliseconds = UPLOAD_MILLISECONDS},
        [QUEUE_LEASES] = {client, "leases", 32, .milliseconds = brief},
        [QUEUE_NOTES] = {client, "records of use", 4, .milliseconds = brief},
        [QUEUE_UPKEEP] = {client, "upkeep", 1, .milliseconds = UPKEEP_MILLISECONDS}};
    memcpy(client->queues, queues, sizeof queues);
    uv_timer_init(client->loop, &client->timer);
    client->timer.data = client;
    turn_schedule(client);
}

void remote_client_stop(struct remote_client *client)
{
    if (client->stopping)
        return;
    client->stopping = true;
    helper_kill(client);
    turn_schedule(client);
}

/* The helper has already checked the entry. */
bool remote_reply_decode(struct arena *arena, const struct frame *frame, struct remote_reply *reply,
                         struct packed_entry *packed, struct artifact *artifact)
{
    struct error ignored;
    if (!frame || !frame_decode_copy(arena, frame, reply, &ignored))
        *reply = (struct remote_reply){0};
    return packed && reply->packed.size &&
           record_decode(arena, &packed_entry_schema, reply->packed, packed, &ignored) &&
           record_decode(arena, &artifact_schema, packed->artifact, artifact, &ignored);
}
