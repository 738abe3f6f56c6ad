/* Bookkeeping that is kept off the path of a hit: gathered in memory, and written in one
 * transaction a moment later. A killed daemon loses that moment's counts, and nothing else. */
#pragma once

#include "daemon/state/db_thread.h"
#include "daemon/state/memory_cache.h"
#include "proto/counters.h"

struct ledger {
    struct lane *writer;
    struct hot *hot;
    uv_timer_t timer; /* Runs only while there is something to write. */
    struct page *page;
    size_t writing;
    bool failing;
};

void ledger_start(struct ledger *ledger, uv_loop_t *loop, struct lane *writer, struct hot *hot);
void ledger_stop(struct ledger *ledger); /* Flushes. */

/* Sees to it that there is a write soon, if only of nothing. */
void ledger_open_page(struct ledger *ledger);

/* An amount of -1 takes one back. */
void ledger_hit(struct ledger *ledger, uid_t owner, struct hash key, uint64_t outcome, int amount);
void ledger_count(struct ledger *ledger, uid_t owner, enum counter_id id);
/* Counts both "name" and "name.kind". */
void ledger_count_by(struct ledger *ledger, uid_t owner, enum counter_id id, const char *kind,
                     int amount);
void ledger_memo(struct ledger *ledger, uid_t owner, struct hash key, struct bytes memo);

/* Queues the write now, so that the writer's next task sees it. */
void ledger_flush(struct ledger *ledger);
