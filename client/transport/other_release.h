/* Deals with a daemon of another release. A client asks such a daemon only for its STATUS, and to
 * STOP. Those two messages, HELLO and PING are the same in every release. */
#pragma once

#include "client/transport/rpc.h"

static inline bool release_is_ours(const struct connection *connection)
{
    return connection->welcome.version == KCACHE_RELEASE_NUMBER;
}

/* Sets `error` to STATUS_UNSUPPORTED, with the reason why the daemon cannot serve this client. If
 * `may_replace` is true, an older daemon is stopped once it has finished its work, and the status
 * is then STATUS_DAEMON. */
void other_release_handle(struct connection *connection, bool may_replace, uint64_t deadline,
                          struct error *error);
