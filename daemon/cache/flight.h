/* Single flight: all submissions with one owner and query wait for one compile.
 *
 * Normally: the first waiter supplies the files. The product is stored, and then every waiter gets
 * it. Those that did not supply it check its manifest against their own files, and submit again if
 * it is not theirs.
 *
 * On failure: if the supplier leaves or stalls while the worker needs a file, the compile starts
 * again from the beginning with the next waiter. A crash or a passed limit fails only the supplier,
 * whose files caused it.
 *
 * On stop: a flight that nobody waits for is cancelled, unless it is already being stored. */
#pragma once

#include "daemon/cache/request.h"

/* Takes over a parked submission. Its reply so far holds the reasons for the miss. */
void flight_join(struct peer_request *request);

/* Passes a client's answer on to the worker that asked for it, if one still does. */
void flight_file_reply(struct cache *cache, struct peer *peer, const struct frame *file_reply);

/* Whether the submission would join a compile that is under way. */
bool flight_exists(const struct peer_request *request);

/* Ends every waiting call that has been cancelled. */
void flights_prune(struct cache *cache);

/* The peer's own compiles. An administrator also sees that the others' are there. */
void flights_describe(const struct cache *cache, const struct peer *peer, struct arena *arena,
                      struct daemon_status *state);
