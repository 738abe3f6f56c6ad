/* The way of a hit, and of a miss as far as its flight. Each function takes over the call. */
#pragma once

#include "daemon/cache/request.h"

/* Answers with the likeliest entry for a digest, or with nothing. */
void lookup_begin(struct peer_request *request);

/* Answers with an entry that the client has not ruled out, or else explains the miss and, where
 * that is allowed, compiles. */
void submission_begin(struct peer_request *request);

/* Keeps a client's fresher signatures for an entry's files. There is no reply. */
void stat_cache_accept(struct peer_request *request);
