/* Gets a connection to the right daemon: the system's, the folder's or a private one. */
#pragma once

#include "client/transport/rpc.h"

enum route {
    ROUTE_SHARED,  /* The system's daemon or the folder's, which is started if need be. */
    ROUTE_RUNNING, /* The same, but never started. If there is none: STATUS_NOT_FOUND. */
    ROUTE_PRIVATE, /* A daemon that serves this connection alone, and ends with it. */
};

/* Gives up at `deadline`, a reading of clock_microseconds, unless that is 0. */
struct connection *connection_take(kcache_client *client, enum route route, uint64_t deadline,
                                   struct error *error);
void connection_return(struct connection *connection);

/* To a private daemon whose store is a bundle: an existing one, or a new one to be sealed. */
struct connection *connection_to_bundle(kcache_client *client, const char *path, bool is_new,
                                        struct error *error);

/* One request and its reply, on any connection of a route. */
bool connection_call(kcache_client *client, enum route route, enum message_type type,
                     const void *request, struct arena *arena, enum message_type expected,
                     void *reply, struct error *error);
