/* Connections to a daemon. A call takes one for itself, and gives it back when nothing is left in
 * flight on it, so threads never share one and replies need no routing between them. */
#pragma once

#include "client/client.h"
#include "proto/channel.h"

#include <sys/types.h>

enum route {
    ROUTE_SHARED,  /* The folder's daemon, started if need be. */
    ROUTE_RUNNING, /* The same, but never started. If there is none: STATUS_NOT_FOUND. */
    ROUTE_PRIVATE, /* A daemon that serves this connection alone, and ends with it. */
};

struct connection {
    struct channel channel;
    bool is_private;
    bool reused; /* It has lain idle, and its daemon may have gone since. */
    pid_t pid;   /* The process that may use it. */
    struct connection *next;
};

struct connection *connection_take(kcache_client *client, enum route route, struct error *error);
void connection_return(kcache_client *client, struct connection *connection);
void connections_free(struct connection *first);

/* One request, and a reply of the type `expected` in the arena. A FAILURE becomes the error. */
bool connection_call(kcache_client *client, enum route route, enum message_type type,
                     const void *request, struct arena *arena, enum message_type expected,
                     void *reply, struct error *error);

/* Waits for that reply on any channel, for at most `milliseconds`, or for ever if that is -1. */
bool reply_await(struct channel *channel, int milliseconds, struct arena *arena,
                 enum message_type expected, void *reply, struct error *error);
