/* Bookkeeping that is kept off the path of a hit: gathered in memory, and written in one
 * transaction a moment later. A killed daemon loses that moment's counts, and nothing else. */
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
void stats_stop(struct stats *stats); /* Flushes. */

/* Sees to it that there is a write soon, if only of nothing. */
void stats_flush_soon(struct stats *stats);

/* An amount of -1 takes one back. */
void stats_hit(struct stats *stats, uid_t owner, struct hash key, uint64_t outcome, int amount);
void stats_count(struct stats *stats, uid_t owner, enum counter_id id);
/* Counts both "name" and "name.kind". */
void stats_count_by(struct stats *stats, uid_t owner, enum counter_id id, const char *kind,
                    int amount);
void stats_stat_cache(struct stats *stats, uid_t owner, struct hash key, struct bytes stat_cache);

/* Queues the write now, so that the writer's next task sees it. */
void stats_flush(struct stats *stats);
