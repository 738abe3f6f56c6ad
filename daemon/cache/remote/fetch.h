/* Fetches an entry that a submission has missed. Submissions that would send the same remote
 * request share one fetch. A fetched entry is stored before it is served. */
#pragma once

#include "daemon/cache/remote/tier.h"

/* Takes ownership of a submission that missed. Passes the submission back to `on_done` with the
 * remote's entry, or with NULL if there is none. */
typedef void fetch_callback(struct peer_request *request, const struct answer *answer);
void fetch_begin(struct peer_request *request, fetch_callback *on_done);
