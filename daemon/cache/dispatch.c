#include "daemon/cache/cache.h"

#include "daemon/cache/admin.h"
#include "daemon/cache/flight.h"
#include "daemon/cache/lookup.h"
#include "daemon/log.h"
#include "lib/base/clock.h"

#define STUCK_MICROSECONDS (2 * SECOND)

static void bypass_count(struct call *call)
{
    ledger_count_by(&call->cache->ledger, call->owner, "bypasses", call->request.as_BYPASS.name, 1);
    call_reply(call, MESSAGE_DONE, NULL);
}

static void ping_answer(struct call *call)
{
    if (call->request.as_PING.deep && cache_is_stuck(call->cache))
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

static void (*const handlers[])(struct call *call) = {
    [MESSAGE_LOOKUP] = lookup_begin, [MESSAGE_SUBMIT] = submission_begin,
    [MESSAGE_MEMO] = memo_accept,    [MESSAGE_BYPASS] = bypass_count,
    [MESSAGE_PING] = ping_answer,    [MESSAGE_CANCEL] = cancel_apply,
    [MESSAGE_UPLOAD] = upload_begin, [MESSAGE_DRAIN] = drain_begin,
};

static void health_log(const struct store_health *health)
{
    if (health->trouble.status)
        log_line(LOG_ERR, "%s; kernels still compile, but are not kept", health->trouble.text);
    if (*health->set_aside)
        log_line(LOG_WARNING, "a damaged store was set aside as %s", health->set_aside);
}

static void on_reopened(struct lane *writer)
{
    log_line(LOG_WARNING, "the store was deleted, damaged or out of reach; opened it afresh");
    health_log(&writer->health);
    cache_forget(CONTAINER_OF(writer, struct cache, lanes), NULL);
}

bool cache_start(struct cache *cache, uv_loop_t *loop, const struct cache_options *options,
                 const struct cache_policy *policy, struct error *error)
{
    *cache = (struct cache){.loop = loop, .options = *options};
    struct store *store = store_new(&options->store);
    if (options->is_private && !store_is_open(store, error)) {
        store_free(store);
        return false;
    }
    health_log(store_health(store));

    size_t count = options->is_private ? 1 : COUNT_OF(cache->lanes);
    cache->writer = &cache->lanes[0];
    cache->reader = &cache->lanes[1 % count];
    cache->browser = &cache->lanes[2 % count];
    cache->writer->on_reopened = on_reopened;
    for (size_t i = 0; i < count; i++)
        if (!lane_init(&cache->lanes[i], loop, i ? store_twin(store) : store, error))
            return false;
    pool_start(&cache->pool, loop, options->worker_program, policy->most_workers);
    ledger_start(&cache->ledger, cache);
    tiers_start(&cache->tiers, cache);
    cache_configure(cache, policy);
    return true;
}

void cache_configure(struct cache *cache, const struct cache_policy *policy)
{
    cache->policy = policy;
    pool_resize(&cache->pool, policy->most_workers);
    hot_resize(&cache->hot, policy->hot_bytes);
    if (cache->options.is_private)
        return;
    store_set_limit(cache->writer->store, policy->max_bytes);
    ledger_open_page(&cache->ledger); /* Writing it trims the store to the limit. */
}

void cache_stop(struct cache *cache)
{
    pool_stop(&cache->pool);
    tiers_stop(&cache->tiers);
    ledger_stop(&cache->ledger);
}

void cache_release(struct cache *cache)
{
    for (size_t i = 0; i < COUNT_OF(cache->lanes) && cache->lanes[i].store; i++)
        lane_release(&cache->lanes[i]);
    store_free(cache->writer->store);
    hot_resize(&cache->hot, 0);
}

void cache_receive(struct cache *cache, struct peer *peer, const struct frame *frame)
{
    if (frame->type == MESSAGE_SUPPLY) {
        flight_supply(cache, peer, frame);
        return;
    }
    struct call *call = call_new(cache, peer, frame);
    if (call && frame->type < COUNT_OF(handlers) && handlers[frame->type])
        handlers[frame->type](call);
    else if (call)
        inspection_begin(call);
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

bool cache_is_stuck(const struct cache *cache)
{
    return store_silence(cache->reader->store) > STUCK_MICROSECONDS ||
           store_silence(cache->writer->store) > STUCK_MICROSECONDS;
}

void cache_forget(struct cache *cache, const struct hashes *keys)
{
    bool overfull = cache->writer->health.overfull;
    if (overfull && !cache->overfull)
        log_line(LOG_WARNING, "%s", OVERFULL_TEXT);
    cache->overfull = overfull;
    if (keys && !keys->count)
        return;
    hot_forget(&cache->hot, keys);
    for (size_t i = 0; i < COUNT_OF(cache->generations); i++)
        cache->generations[i]++;
}
