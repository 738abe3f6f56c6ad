/* Keeps a client from being bound by what its daemon inherited from whoever started it.
 *
 * An idle daemon with tighter limits than the client's is replaced. One that cannot be replaced is
 * marked on the connection, so that a compile which fails there is tried again in a private daemon.
 * Seeds and a remote folder that the daemon does not see as the client does are left to a private
 * daemon too. */
#pragma once

#include "client/transport/rpc.h"

/* Looks at a new connection to a shared daemon. Returns false if the caller should close it and
 * connect again. */
bool handover_settle(struct connection *connection, bool may_replace, uint64_t deadline);
