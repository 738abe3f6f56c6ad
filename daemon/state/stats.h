/* Gathers statistics in memory, and writes them to the store a moment later in one transaction, so
 * that a hit never waits for the write. A killed daemon loses only that moment's counts. Call these
 * functions on the event loop. */
#pragma once

#include "daemon/state/db_thread.h"
#include "daemon/state/memory_cache.h"
#include "proto/counters.h"

struct stats {
    struct db_thread *writer;
    struct memory_cache *memory;
    uv_timer_t timer; /* Runs only while there is something to write. */
    struct batch *batch;
    size_t writing;
    bool failing;
};

void stats_start(struct stats *stats, uv_loop_t *loop, struct db_thread *writer,
                 struct memory_cache *memory);
void stats_stop(struct stats *stats); /* Also flushes the last batch. */

/* Schedules a flush, even an empty one, because a flush also runs eviction. */
void stats_flush_soon(struct stats *stats);

/* Counts a hit on an entry. An amount of -1 retracts a hit. */
void stats_hit(struct stats *stats, uid_t owner, struct hash key, uint64_t outcome, int amount);
void stats_count(struct stats *stats, uid_t owner, enum counter_id id);
void stats_add(struct stats *stats, uid_t owner, enum counter_id id, uint64_t amount);
/* Counts both "name" and "name.kind". */
void stats_count_by(struct stats *stats, uid_t owner, enum counter_id id, const char *kind,
                    int amount);
void stats_set_stat_cache(struct stats *stats, uid_t owner, struct hash key,
                          struct bytes stat_cache);

/* Queues the batch's write now, so that the writer's next task sees the statistics. */
void stats_flush(struct stats *stats);
