#include "daemon/cache/dispatch.h"

#include "daemon/cache/admin.h"
#include "daemon/cache/flight.h"
#include "daemon/cache/lookup.h"
#include "proto/limits.h"

static void bypass_count(struct call *call)
{
    ledger_count_by(&call->cache->state.ledger, call->owner, COUNTER_BYPASSES,
                    call->request.as_BYPASS.name, 1);
    call_reply(call, MESSAGE_DONE, NULL);
}

static void ping_answer(struct call *call)
{
    if (call->request.as_PING.deep && cache_state_is_stuck(&call->cache->state))
        call_free(call);
    else
        call_reply(call, MESSAGE_PONG, NULL);
}

static void cancel_apply(struct call *call)
{
    bool waiting = false;
    for (struct call *other = call->peer->calls; other; other = other->newer) {
        if (other->id == call->id && !other->cancelled) {
            other->cancelled = true;
            waiting |= other->parked;
        }
    }
    if (waiting)
        flights_prune(call->cache);
    call_free(call);
}

static void drain_start(struct call *call)
{
    drain_begin(&call->cache->tiers, call);
}

static void stop_begin(struct call *call)
{
    call->cache->options.on_stop(call);
}

static void retire_begin(struct call *call)
{
    call->cache->options.on_retire(call);
}

static void reload_begin(struct call *call)
{
    call->cache->options.on_reload(call);
}

/* Every message that a client may send after its HELLO. A row has a handler, an operation on the
 * store, or a function that takes the frame undecoded. */
static const struct message_row {
    void (*handler)(struct call *call);
    struct procedure operation;
    void (*on_frame)(struct cache *cache, struct peer *peer, const struct frame *frame);
    size_t extra_bytes; /* By which its body may pass SMALL_FRAME_BYTES. */
    bool needs_admin;
} messages[] = {
    [MESSAGE_LOOKUP] = {lookup_begin},
    [MESSAGE_SUBMIT] = {submission_begin, .extra_bytes = LIMIT_FRAME_BYTES},
    [MESSAGE_SUPPLY] = {.on_frame = flight_supply, .extra_bytes = LIMIT_FILE_BYTES},
    [MESSAGE_MEMO] = {memo_accept, .extra_bytes = LIMIT_PATHS * sizeof(uint64_t)},
    [MESSAGE_CANCEL] = {cancel_apply},
    [MESSAGE_BYPASS] = {bypass_count},
    [MESSAGE_PING] = {ping_answer},
    [MESSAGE_UPLOAD] = {upload_begin},
    [MESSAGE_DRAIN] = {drain_start},
    [MESSAGE_STATUS] = {admin_status},
    [MESSAGE_STOP] = {stop_begin, .needs_admin = true},
    [MESSAGE_RETIRE] = {retire_begin, .needs_admin = true},
    [MESSAGE_RELOAD] = {reload_begin, .needs_admin = true},
    [MESSAGE_LIST] = {.operation = {MESSAGE_LISTING, .read = admin_list}},
    [MESSAGE_PACK] = {.operation = {MESSAGE_PARCEL, .read = admin_pack}},
    [MESSAGE_INPUT] = {.operation = {MESSAGE_CONTENT, .read = admin_input}},
    [MESSAGE_SAME_FILES] = {.operation = {MESSAGE_DONE, .read = admin_files_compare}},
    [MESSAGE_AUDIT] = {.operation = {MESSAGE_REPORT, admin_audit, admin_mend, .removes = true}},
    [MESSAGE_STATS] = {.operation = {MESSAGE_COUNTERS, .write = admin_stats}},
    [MESSAGE_METRICS] = {.operation = {MESSAGE_COUNTERS, .write = admin_stats}},
    [MESSAGE_LABEL] = {.operation = {MESSAGE_DONE, .write = admin_mark}},
    [MESSAGE_TAG] = {.operation = {MESSAGE_DONE, .write = admin_mark}},
    [MESSAGE_DEPOSIT] = {.operation = {MESSAGE_REPORT, .write = admin_deposit},
                         .extra_bytes = LIMIT_FRAME_BYTES},
    [MESSAGE_SEAL] = {.operation = {MESSAGE_DONE, .write = admin_seal}},
    [MESSAGE_REMOVE] = {.operation = {MESSAGE_DONE, .write = admin_remove, .removes = true},
                        .extra_bytes = LIMIT_FILE_BYTES},
    [MESSAGE_SWEEP] = {.operation = {MESSAGE_REPORT, .write = admin_sweep, .removes = true}},
};

static const struct message_row *message_row(unsigned type)
{
    static const struct message_row none;
    return type < COUNT_OF(messages) ? &messages[type] : &none;
}

size_t message_size_limit(unsigned type)
{
    return SMALL_FRAME_BYTES + message_row(type)->extra_bytes;
}

bool cache_start(struct cache *cache, uv_loop_t *loop, const struct cache_options *options,
                 const struct cache_policy *policy, struct error *error)
{
    *cache = (struct cache){.options = *options};
    if (!cache_state_start(&cache->state, loop, &options->store, options->is_private, error))
        return false;

    pool_start(&cache->pool, loop, options->worker_program, policy->most_workers);
    tiers_start(&cache->tiers, &cache->state, options->remote_program, options->store.rationed);
    cache_configure(cache, policy);
    return true;
}

void cache_configure(struct cache *cache, const struct cache_policy *policy)
{
    cache->policy = policy;
    pool_resize(&cache->pool, policy->most_workers);
    hot_resize(&cache->state.hot, policy->hot_bytes);
    if (cache->options.is_private)
        return;
    store_set_limit(cache->state.writer->store, policy->max_bytes);
    ledger_open_page(&cache->state.ledger); /* Writing it trims the store to the limit. */
}

void cache_stop(struct cache *cache)
{
    pool_stop(&cache->pool);
    tiers_stop(&cache->tiers);
    ledger_stop(&cache->state.ledger);
}

void cache_receive(struct cache *cache, struct peer *peer, const struct frame *frame)
{
    const struct message_row *row = message_row(frame->type);
    if (row->on_frame) {
        row->on_frame(cache, peer, frame);
        return;
    }
    struct call *call = call_new(cache, peer, frame);
    if (!call)
        return;
    if (row->needs_admin && !peer->is_admin)
        CALL_REFUSE(call, STATUS_INVALID,
                    "only root and the daemon's own user may stop or reconfigure it");
    else if (row->handler)
        row->handler(call);
    else if (row->operation.reply)
        inspection_begin(call, &row->operation);
    else
        CALL_REFUSE(call, STATUS_INVALID, "message %u is not a request", call->type);
}

void cache_leave(struct cache *cache, struct peer *peer)
{
    for (struct call *call = peer->calls; call; call = call->newer)
        call->cancelled = true;
    if (peer->parked)
        flights_prune(cache);
    peer->gone = true;
    if (!peer->calls)
        peer->release(peer);
}
