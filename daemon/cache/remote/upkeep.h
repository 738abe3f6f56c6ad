/* Passes a request of `kcache remote ls` or `kcache remote gc` to the remote helper. Only a private
 * daemon does, so the work uses the caller's own credentials, and ends when the caller does. */
#pragma once

#include "daemon/cache/remote/tier.h"

/* Handles REMOTE_REQUEST, and takes ownership of the request. */
void upkeep_begin(struct peer_request *request);
