/* Keeps the leases of kcache_get. Such a lease has no flight, because its holder has been answered,
 * and is back in its own code. Call these functions on the event loop. */
#pragma once

#include "daemon/cache/cache.h"

/* Call this for a SUBMIT_GET that has missed. If another thread or machine may hold the lease, it
 * takes the request and returns true. `resume` gets the request back when that lease ends. */
bool value_lease_await(struct peer_request *request, void (*resume)(struct peer_request *request));

/* Handles END_LEASE. */
void value_lease_end(struct peer_request *request);

/* Drops cancelled requests, and passes on the leases of `leaver` unless that is NULL. */
void value_leases_prune(struct cache *cache, const struct peer *leaver);

/* Returns how many gets are waiting for a lease, of the peer's user or, for an admin, of any. */
size_t value_leases_waiters(const struct cache *cache, const struct peer *peer);
