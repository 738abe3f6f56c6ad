/* A flight is one compile that serves all the waiting submissions with the same owner and query.
 * Call these functions on the event loop.
 *
 * Normally: the first waiter is the leader, and answers the worker's file requests. The result is
 * stored, and then sent to every waiter. The other waiters check the result's manifest against
 * their own files, and submit again if their files differ.
 *
 * On failure: if the leader leaves or stalls while the worker needs a file, the compile starts
 * again with the next waiter as leader. A crash or an exceeded limit fails only the leader, whose
 * files caused it.
 *
 * Under a lease: the leader runs the job itself, and sends the result. The lease passes to the next
 * waiter if the leader leaves, stops renewing it, or has nothing to store.
 *
 * In a fleet: while another machine holds the job's fleet lease, a worker's compile is cancelled,
 * and a leader is not yet given its lease. The waiters then ask the remote again.
 *
 * On stop: a flight with no waiters is cancelled, unless its result is already being stored. */
#pragma once

#include "daemon/cache/request.h"

/* Takes ownership of a parked submission, whose `reply` already holds the reasons for the miss. */
void flight_join(struct peer_request *request);

/* Passes a client's file reply to the worker that asked for the file, if that worker still
 * waits. */
void flight_file_reply(struct cache *cache, struct peer *peer, const struct frame *file_reply);

/* Extends every lease that the peer holds. */
void flight_renew(struct cache *cache, struct peer *peer, const struct frame *frame);

/* Takes the job result of a lease's holder. A result from any other client is ignored. */
void flight_lease_result(struct cache *cache, struct peer *peer, const struct frame *frame);

/* Whether the submission would join a compile that is under way. */
bool flight_exists(const struct peer_request *request);

/* Ends every cancelled request that is waiting in a flight. */
void flights_prune(struct cache *cache);

/* Adds the peer's own compiles to the status. An administrator also sees other users' compiles, but
 * not their names. */
void flights_describe(const struct cache *cache, const struct peer *peer, struct arena *arena,
                      struct daemon_status *state);
