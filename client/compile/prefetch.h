/* Compiles requests on a background thread, for kcache_prefetch. */
#pragma once

#include "client/client.h"

/* Cancels the client's prefetches, and waits for their threads. */
void prefetches_stop(kcache_client *client);
