/* Publishes an answer that a search of the store gave, without making the client wait. Call these
 * functions on the event loop. */
#pragma once

#include "daemon/state/state.h"

/* `changes` is what store_changes gave before the search began. The query and the answer are
 * copied. */
void publish_later(struct cache_state *state, uid_t owner, const struct query *query,
                   const struct answer *answer, uint64_t changes);
