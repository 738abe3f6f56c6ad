/* Single flight: all submissions with one owner and query wait for one compile.
 *
 * Normally: the first waiter supplies the files. The product is stored, and then every waiter gets
 * it. Those that did not supply it check its manifest against their own files, and submit again if
 * it is not theirs.
 *
 * On failure: if the supplier leaves or stalls while the worker needs a file, the compile starts
 * again from the beginning with the next waiter. A crash fails only the supplier, whose files
 * caused it.
 *
 * On stop: a flight that nobody waits for is cancelled, unless it is already being stored. */
#pragma once

#include "daemon/cache/call.h"

/* Takes over a submission. Its reply so far holds the reasons for the miss. */
void flight_join(struct call *call);

/* Passes a client's answer on to the worker that asked for it, if one still does. */
void flight_supply(struct cache *cache, struct peer *peer, const struct frame *supply);

/* Ends every call of this peer's that waits for a flight. */
void flights_leave(struct cache *cache, struct peer *peer);

void flights_count(const struct cache *cache, uint64_t *flights, uint64_t *waiters);
