/* Gets a connection to the right daemon: the system daemon, the cache folder's daemon, or a private
 * daemon. */
#pragma once

#include "client/transport/rpc.h"

enum route {
    ROUTE_SHARED, /* The system daemon, or the cache folder's, which is started if need be. */
    /* As ROUTE_SHARED, but fails with STATUS_NOT_FOUND rather than start a daemon. The daemon may
     * be of another release. */
    ROUTE_RUNNING,
    ROUTE_PRIVATE, /* A daemon that serves this connection alone, and ends with it. */
};

/* Takes an idle connection or opens a new one. Gives up at `deadline`, a reading of
 * clock_microseconds, unless `deadline` is 0. The caller passes the connection to
 * connection_return, or to connections_free if a reply may be outstanding. */
struct connection *connection_take(kcache_client *client, enum route route, uint64_t deadline,
                                   struct error *error);
void connection_return(struct connection *connection);

/* Call this after the socket has served requests that a handover could have. It asks the daemon for
 * one, if that is due. */
void route_note_requests(kcache_client *client, size_t count);

/* Connects to the system daemon, whether or not it can serve this client. */
struct connection *connection_to_system(kcache_client *client, uint64_t deadline,
                                        struct error *error);

/* Connects to a private daemon whose store is a bundle. The bundle is either an existing file, or a
 * new file that the caller must finish. */
struct connection *connection_to_bundle(kcache_client *client, const char *path, bool is_new,
                                        struct error *error);

/* Sends one request on any connection of a route, and waits for the reply. */
bool connection_call(kcache_client *client, enum route route, enum message_type type,
                     const void *request, struct arena *arena, enum message_type expected,
                     void *reply, struct error *error);

/* `kcache exec` sets this to the two hashes of its run_identity, in hex digits. */
#define RUN_VARIABLE "KCACHE_EXEC_RUN"
