/* Searches the cache for a client's request, and serves the hit or passes the miss on to be
 * compiled. Each function runs on the event loop, and takes ownership of the request. */
#pragma once

#include "daemon/cache/request.h"

/* Answers with the likeliest entry for a digest, or with nothing. */
void lookup_begin(struct peer_request *request);

/* Answers with an entry that the client has not ruled out. If there is none, explains the miss, and
 * compiles if the submission allows it. */
void submission_begin(struct peer_request *request);

/* Keeps a client's newer stat hashes for an entry's files. There is no reply. */
void stat_cache_accept(struct peer_request *request);
