/* Serves the clients that read published answers through a handover (proto/published.h). Each
 * function runs on the event loop, and takes ownership of the request. */
#pragma once

#include "daemon/cache/request.h"

void handover_begin(struct peer_request *request);

/* Writes the stat cache of a STAT_CACHE message into its published answer. There is no reply. */
void handover_stat_cache_write(struct peer_request *request);
