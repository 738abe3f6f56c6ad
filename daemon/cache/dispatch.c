#include "daemon/cache/dispatch.h"

#include "daemon/cache/admin.h"
#include "daemon/cache/flight.h"
#include "daemon/cache/handover.h"
#include "daemon/cache/lookup.h"
#include "daemon/cache/remote/upkeep.h"
#include "daemon/cache/remote/upload.h"
#include "daemon/cache/remote/usage.h"
#include "daemon/cache/value_leases.h"
#include "lib/base/memory.h"
#include "proto/limits.h"

#include <stdlib.h>

static void bypass_count(struct peer_request *request)
{
    stats_count_by(&request->cache->state.stats, request->owner, COUNTER_BYPASSES,
                   request->message.as_BYPASS.name, 1);
    request_reply(request, MESSAGE_DONE, NULL);
}

static void ping_answer(struct peer_request *request)
{
    if (request->message.as_PING.deep && cache_state_is_stuck(&request->cache->state))
        request_free(request);
    else
        request_reply(request, MESSAGE_PONG, NULL);
}

static void cancel_apply(struct peer_request *request)
{
    bool waiting = false;
    for (struct peer_request *other = request->peer->requests; other; other = other->newer) {
        if (other->id == request->id && !other->cancelled) {
            other->cancelled = true;
            waiting |= other->parked;
        }
    }
    if (waiting) {
        flights_prune(request->cache);
        value_leases_prune(request->cache, NULL);
    }
    request_free(request);
}

static void drain_start(struct peer_request *request)
{
    drain_begin(&request->cache->tiers, request);
}

static void control_begin(struct peer_request *request)
{
    request->cache->options.on_control(request);
}

/* This table lists every message that a client may send after its HELLO. A row has a handler, an
 * operation on the store, or a function that takes the frame undecoded. */
static const struct message_row {
    void (*handler)(struct peer_request *request);
    struct admin_operation operation;
    void (*on_frame)(struct cache *cache, struct peer *peer, const struct frame *frame);
    size_t extra_bytes; /* How far the body may exceed SMALL_FRAME_BYTES. */
    bool needs_admin, needs_private;
} messages[] = {
    [MESSAGE_LOOKUP] = {lookup_begin},
    [MESSAGE_SUBMIT] = {submission_begin, .extra_bytes = LIMIT_FRAME_BYTES},
    [MESSAGE_FILE_REPLY] = {.on_frame = flight_file_reply, .extra_bytes = LIMIT_FILE_BYTES},
    [MESSAGE_RENEW] = {.on_frame = flight_renew},
    [MESSAGE_JOB_RESULT] = {.on_frame = flight_lease_result, .extra_bytes = LIMIT_FRAME_BYTES},
    [MESSAGE_STAT_CACHE] = {stat_cache_accept, .extra_bytes = LIMIT_PATHS * sizeof(uint64_t)},
    [MESSAGE_HANDOVER_REQUEST] = {handover_begin},
    [MESSAGE_END_LEASE] = {value_lease_end},
    [MESSAGE_CANCEL] = {cancel_apply},
    [MESSAGE_BYPASS] = {bypass_count},
    [MESSAGE_PING] = {ping_answer},
    [MESSAGE_UPLOAD] = {upload_begin},
    [MESSAGE_RUN_REPORT] = {run_report_begin, .extra_bytes = LIMIT_HINTS * 2 * sizeof(struct hash)},
    [MESSAGE_REMOTE_REQUEST] = {upkeep_begin, .needs_private = true},
    [MESSAGE_DRAIN] = {drain_start},
    [MESSAGE_STATUS] = {admin_status},
    [MESSAGE_STOP] = {control_begin, .needs_admin = true},
    [MESSAGE_RETIRE] = {control_begin, .needs_admin = true},
    [MESSAGE_RELOAD] = {control_begin, .needs_admin = true},
    [MESSAGE_LIST] = {.operation = {MESSAGE_LISTING, .read = admin_list}},
    [MESSAGE_PACK] = {.operation = {MESSAGE_PACKED_ENTRY, .read = admin_pack}},
    [MESSAGE_INPUT] = {.operation = {MESSAGE_CONTENT, .read = admin_input}},
    [MESSAGE_SAME_FILES] = {.operation = {MESSAGE_DONE, .read = admin_files_compare}},
    [MESSAGE_VERIFY_REQUEST] = {.operation = {MESSAGE_REPORT, admin_verify, admin_repair,
                                              .removes = true}},
    [MESSAGE_STATS] = {.operation = {MESSAGE_COUNTERS, .write = admin_stats}},
    [MESSAGE_ZERO_STATS] = {.operation = {MESSAGE_DONE, .write = admin_zero_stats}},
    [MESSAGE_METRICS] = {.operation = {MESSAGE_COUNTERS, .write = admin_stats}},
    [MESSAGE_LABEL] = {.operation = {MESSAGE_DONE, .write = admin_label_or_tag}},
    [MESSAGE_TAG] = {.operation = {MESSAGE_DONE, .write = admin_label_or_tag}},
    [MESSAGE_PUT] = {.operation = {MESSAGE_REPORT, .write = admin_put},
                     .extra_bytes = LIMIT_FRAME_BYTES},
    [MESSAGE_FINISH_BUNDLE] = {.operation = {MESSAGE_DONE, .write = admin_finish_bundle}},
    [MESSAGE_REMOVE] = {.operation = {MESSAGE_DONE, .write = admin_remove, .removes = true},
                        .extra_bytes = LIMIT_FILE_BYTES},
    [MESSAGE_GC_REQUEST] = {.operation = {MESSAGE_REPORT, .write = admin_gc, .removes = true}},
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
                 const struct cache_config *config, struct error *error)
{
    *cache = (struct cache){.options = *options};
    if (!cache_state_start(&cache->state, loop, &options->store, &config->seeds,
                           options->is_private, error))
        return false;

    pool_start(&cache->pool, loop, options->worker_program, config->max_workers);
    tiers_start(&cache->tiers, &cache->state, options->remote_program, options->store.has_quotas);
    cache_configure(cache, config);
    return true;
}

/* An answer may have been published before the daemon had trusted keys. */
static bool unpublish_work(struct task *task, struct store *store, struct error *error)
{
    (void)task;
    (void)error;
    store_unpublish(store);
    return true;
}

static void on_unpublished(struct task *task, const struct error *error)
{
    (void)error;
    free(task);
}

void cache_configure(struct cache *cache, const struct cache_config *config)
{
    cache->config = config;
    pool_resize(&cache->pool, config->max_workers);
    memory_cache_resize(&cache->state.memory, config->hot_bytes);
    if (cache->options.is_private)
        return;
    store_set_limit(cache->state.writer->store, config->max_bytes, config->published_bytes,
                    config->hot_bytes);
    if (config->has_trusted_keys) {
        struct task *task = memory_new(sizeof *task);
        *task = (struct task){.work = unpublish_work, .done = on_unpublished};
        db_thread_submit(cache->state.writer, task);
    }
    stats_flush_soon(&cache->state.stats); /* The flush trims the store to the new limit. */
}

void cache_stop(struct cache *cache)
{
    pool_stop(&cache->pool);
    tiers_stop(&cache->tiers);
    usage_flush(&cache->tiers); /* This frees what can no longer be written. */
    stats_stop(&cache->state.stats);
}

void cache_receive(struct cache *cache, struct peer *peer, const struct frame *frame)
{
    const struct message_row *row = message_row(frame->type);
    if (row->on_frame) {
        row->on_frame(cache, peer, frame);
        return;
    }
    struct peer_request *request = request_new(cache, peer, frame);
    if (!request)
        return;
    if (row->needs_admin && !peer->is_admin)
        REQUEST_REFUSE(request, STATUS_INVALID,
                       "only root and the daemon's own user may stop or reconfigure it");
    else if (row->needs_private && !cache->options.is_private)
        REQUEST_REFUSE(request, STATUS_INVALID, "message %u is for a private daemon",
                       request->type);
    else if (row->handler)
        row->handler(request);
    else if (row->operation.reply)
        admin_begin(request, &row->operation);
    else
        REQUEST_REFUSE(request, STATUS_INVALID, "message %u is not a request", request->type);
}

void cache_leave(struct cache *cache, struct peer *peer)
{
    for (struct peer_request *request = peer->requests; request; request = request->newer)
        request->cancelled = true;
    if (peer->parked)
        flights_prune(cache);
    if (peer->parked || peer->value_leases)
        value_leases_prune(cache, peer);
    peer->gone = true;
    if (!peer->requests)
        peer->release(peer);
}
