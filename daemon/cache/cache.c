#include "daemon/cache/cache.h"

#include "daemon/cache/flight.h"
#include "daemon/cache/inspection.h"
#include "daemon/cache/lookup.h"

static void bypass_count(struct call *call)
{
    ledger_count_by(&call->cache->ledger, call->owner, "bypasses", call->request.as_BYPASS.name);
    call_reply(call, MESSAGE_DONE, NULL);
}

static void (*const handlers[])(struct call *call) = {
    [MESSAGE_LOOKUP] = lookup_begin,     [MESSAGE_SUBMIT] = submission_begin,
    [MESSAGE_MEMO] = memo_accept,        [MESSAGE_LIST] = inspection_begin,
    [MESSAGE_SHOW] = inspection_begin,   [MESSAGE_INPUT] = inspection_begin,
    [MESSAGE_REMOVE] = inspection_begin, [MESSAGE_STATS] = inspection_begin,
    [MESSAGE_LABEL] = inspection_begin,  [MESSAGE_TAG] = inspection_begin,
    [MESSAGE_BYPASS] = bypass_count,
};

static bool lane_open(struct cache *cache, struct lane *lane, const struct cache_options *options,
                      struct error *error)
{
    struct store *store = store_open(options->database, options->max_bytes, error);
    return store && lane_init(lane, cache->loop, store, error);
}

bool cache_start(struct cache *cache, uv_loop_t *loop, const struct cache_options *options,
                 struct error *error)
{
    *cache = (struct cache){.loop = loop, .is_private = !options->database};
    cache->writer = &cache->lanes[0];
    cache->reader = cache->is_private ? cache->writer : &cache->lanes[1];
    if (!lane_open(cache, cache->writer, options, error) ||
        (cache->reader != cache->writer && !lane_open(cache, cache->reader, options, error)))
        return false;
    pool_start(&cache->pool, loop, options->worker_program, options->most_workers);
    ledger_start(&cache->ledger, cache);
    return true;
}

void cache_stop(struct cache *cache)
{
    pool_stop(&cache->pool);
    ledger_stop(&cache->ledger);
}

void cache_release(struct cache *cache)
{
    if (cache->reader != cache->writer)
        lane_release(cache->reader);
    lane_release(cache->writer);
    hot_clear(&cache->hot);
}

void cache_receive(struct cache *cache, struct peer *peer, const struct frame *frame)
{
    if (frame->type == MESSAGE_SUPPLY) {
        flight_supply(cache, peer, frame);
        return;
    }
    struct call *call = call_new(cache, peer, frame);
    if (!call)
        return;
    if (frame->type < COUNT_OF(handlers) && handlers[frame->type]) {
        handlers[frame->type](call);
        return;
    }
    struct error error;
    error_set(&error, STATUS_INVALID, "message %u is not a request", frame->type);
    call_fail(call, &error);
}

void cache_leave(struct cache *cache, struct peer *peer)
{
    if (peer->calls)
        flights_leave(cache, peer);
    peer->gone = true;
    if (!peer->calls)
        peer->release(peer);
}

void cache_forget(struct cache *cache)
{
    hot_clear(&cache->hot);
    for (size_t i = 0; i < COUNT_OF(cache->generations); i++)
        cache->generations[i]++;
}
