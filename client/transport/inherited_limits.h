/* Protects a client from the resource limits and the mounts that its daemon inherited from the
 * process that started the daemon.
 *
 * An idle daemon with tighter limits than the client's is replaced. If the daemon cannot be
 * replaced, the connection is marked as restricted, and a compile that fails there is tried again
 * in a private daemon. A private daemon also serves the seeds and the remote folder if the shared
 * daemon sees other files at their paths. */
#pragma once

#include "client/transport/rpc.h"

/* Checks a new connection to a shared daemon. Returns false if the caller should close the
 * connection and connect again. */
bool inherited_limits_check(struct connection *connection, bool may_replace, uint64_t deadline);
