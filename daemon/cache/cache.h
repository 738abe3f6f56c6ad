/* The cache: what the daemon does with a request, apart from how it arrived.
 *
 * Normally: a lookup is answered from memory, or by the reader lane. A submission that finds no
 * entry joins the flight for its query, or starts one.
 *
 * On failure: a store that cannot be read is a miss, and one that cannot be written still lets the
 * caller have its kernel.
 *
 * On stop: once every peer has left, cache_stop ends the workers and queues the last bookkeeping.
 * When the loop has run dry, cache_release closes the store. All on the loop. */
#pragma once

#include "daemon/cache/call.h"
#include "daemon/cache/hot.h"
#include "daemon/cache/ledger.h"
#include "daemon/pool/pool.h"

struct cache_options {
    const char *database; /* NULL: a private cache, in memory. */
    uint64_t max_bytes;
    const char *worker_program;
    size_t most_workers;
};

struct cache {
    uv_loop_t *loop;
    bool is_private;
    struct lane lanes[2];
    struct lane *reader, *writer; /* The same lane, for a store in memory. */
    struct pool pool;
    struct hot hot;
    struct ledger ledger;
    struct flight *flights;   /* By identity. */
    struct flight *supplying; /* Those whose worker is waiting for a file. */

    /* Counts changes to the entries of each digest, by its first byte. What a search found is out
     * of date if its count moved meanwhile. */
    uint64_t generations[256];
};

bool cache_start(struct cache *cache, uv_loop_t *loop, const struct cache_options *options,
                 struct error *error);
void cache_stop(struct cache *cache);
void cache_release(struct cache *cache);

/* Takes any frame from a peer that has said hello. */
void cache_receive(struct cache *cache, struct peer *peer, const struct frame *frame);

/* The peer is released, now or when its last call has ended. */
void cache_leave(struct cache *cache, struct peer *peer);

/* Entries have left the store. */
void cache_forget(struct cache *cache);

static inline uint64_t *cache_generation(struct cache *cache, struct hash digest)
{
    return &cache->generations[digest.bytes[0]];
}
