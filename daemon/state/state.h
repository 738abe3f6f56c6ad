/* Holds the state that all requests share: the database threads, the memory cache and the
 * statistics. Use it only on the event loop. */
#pragma once

#include "daemon/state/db_thread.h"
#include "daemon/state/memory_cache.h"
#include "daemon/state/metrics.h"
#include "daemon/state/stats.h"

struct cache_state {
    uv_loop_t *loop;
    struct db_thread threads[3];
    /* A hit waits only for the reader, because the scanner does the long reads. In a private
     * daemon, all three point to the same thread. */
    struct db_thread *writer, *reader, *scanner;
    struct memory_cache memory;
    struct stats stats;
    struct metrics metrics;
    size_t publishing_bytes; /* The size of the answers that wait to be published. */
};

/* Opens the store and starts the threads. If the store cannot be opened, a private daemon fails.
 * Any other daemon carries on, and tries the store again later. */
bool cache_state_start(struct cache_state *state, uv_loop_t *loop,
                       const struct store_options *options, const struct texts *seeds,
                       bool is_private, struct error *error);

/* Ends the threads and closes the store. Call this once the loop has run out of work. */
void cache_state_release(struct cache_state *state);

/* Whether a disk has kept the reader or the writer waiting for too long. */
bool cache_state_is_stuck(const struct cache_state *state);
