/* The cache: what the daemon does with a request, apart from how it arrived.
 *
 * Normally: a lookup is answered from memory, or by the reader lane. A submission that finds no
 * entry tries the remote tier, and then joins the flight for its query, or starts one.
 *
 * On failure: a store that cannot be read is a miss, and one that cannot be written still lets the
 * caller have its kernel.
 *
 * On stop: once every peer has left, cache_stop ends the workers and queues the last bookkeeping.
 * When the loop has run dry, cache_release closes the store. All on the loop. */
#pragma once

#include "daemon/cache/remote_tier.h"
#include "daemon/pool/workers.h"
#include "daemon/state/memory_cache.h"
#include "daemon/state/metrics.h"
#include "daemon/state/stats.h"

struct cache_options {
    struct store_options store;
    bool is_private; /* It has one client, which started it. */
    const char *worker_program, *remote_program;
};

/* A toolchain of the daemon's own, which clients name by its build. */
struct compiler {
    const char *build, *library, *builtins;
};

/* What may change while it runs. The cache borrows it until it is given the next. */
struct cache_policy {
    uint64_t max_bytes, hot_bytes;
    size_t most_workers;
    uint64_t compile_milliseconds, compile_bytes; /* The most that another user may ask for. */
    struct compilers LIST_OF(struct compiler) compilers;
};

struct cache {
    uv_loop_t *loop;
    struct cache_options options;
    const struct cache_policy *policy;
    struct lane lanes[3];
    /* Hits wait only for the reader. The browser does long reads. A private cache has one lane. */
    struct lane *writer, *reader, *browser;
    struct pool pool;
    struct hot hot;
    struct ledger ledger;
    struct tiers tiers;
    struct metrics metrics;
    struct flight *flights;   /* By identity. */
    struct flight *supplying; /* Those whose worker is waiting for a file. */
    bool overfull;

    /* Counts changes to the entries of each digest, by its first byte. What a search found is out
     * of date if its count moved meanwhile. */
    uint64_t generations[256];
};

bool cache_start(struct cache *cache, uv_loop_t *loop, const struct cache_options *options,
                 const struct cache_policy *policy, struct error *error);
void cache_configure(struct cache *cache, const struct cache_policy *policy);
void cache_stop(struct cache *cache);
void cache_release(struct cache *cache);

/* Takes any frame from a peer that has said hello. */
void cache_receive(struct cache *cache, struct peer *peer, const struct frame *frame);

/* The peer is released, now or when its last call has ended. */
void cache_leave(struct cache *cache, struct peer *peer);

/* Whether a disk has kept the reader or the writer waiting for too long. */
bool cache_is_stuck(const struct cache *cache);

/* Entries have left the store: these, or with NULL any. */
void cache_forget(struct cache *cache, const struct hashes *keys);

static inline uint64_t *cache_generation(struct cache *cache, struct hash digest)
{
    return &cache->generations[digest.bytes[0]];
}
