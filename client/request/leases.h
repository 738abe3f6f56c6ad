/* Holds the leases of a batch on one connection: runs their jobs, renews them, and sends each
 * result. A zeroed struct holds no lease. */
#pragma once

#include "client/request/request.h"

struct leases {
    struct pending_request *first; /* The requests, in the order in which they got their leases. */
    uint64_t renewal;              /* When to renew next. */
};

/* Notes that the daemon has given the request a lease. */
void lease_add(struct leases *leases, struct pending_request *pending);

/* Forgets the request's lease, if it has one. */
void lease_remove(struct leases *leases, struct pending_request *pending);

/* Advances as many jobs as the client's settings allow at once, and waits for them for at most
 * `milliseconds` in all. Returns true if the time had come to renew the leases. */
bool leases_step(struct leases *leases, const kcache_client *client, struct channel *daemon,
                 int milliseconds);
