/* Connections to a daemon. A call takes one for itself, and gives it back when nothing is left in
 * flight on it, so threads never share one and replies need no routing between them.
 *
 * No wait is endless. A daemon that falls silent is asked whether it is there, which one that is
 * merely compiling answers at once. One that does not is STATUS_HUNG, and is left alone a while. */
#pragma once

#include "client/client.h"
#include "proto/channel.h"

#include <sys/types.h>

enum route {
    ROUTE_SHARED,  /* The system's daemon or the folder's, which is started if need be. */
    ROUTE_RUNNING, /* The same, but never started. If there is none: STATUS_NOT_FOUND. */
    ROUTE_PRIVATE, /* A daemon that serves this connection alone, and ends with it. */
};

struct connection {
    kcache_client *client;
    struct channel channel;
    struct arena arena;
    const char *socket; /* Empty for a private daemon. */
    struct welcome welcome;
    bool restricted;                      /* The daemon has tighter limits than this process. */
    uint64_t socket_device, socket_inode; /* To tell whether the descriptor is still ours. */
    bool reused; /* It has lain idle, and its daemon may have gone since. */
    pid_t pid;   /* The process that may use it. */

    uint64_t silence; /* In microseconds of our own waiting, since a byte last came. */
    struct connection *next;
};

/* Gives up at `deadline`, a reading of clock_microseconds, unless that is 0. */
struct connection *connection_take(kcache_client *client, enum route route, uint64_t deadline,
                                   struct error *error);
void connection_return(struct connection *connection);
void connections_free(struct connection *first);

/* To a private daemon whose store is a bundle: an existing one, or a new one to be sealed. */
struct connection *connection_to_bundle(kcache_client *client, const char *path, bool is_new,
                                        struct error *error);

/* As channel_receive, but it watches over the daemon. With `deep`, one that its disk holds up
 * counts as hung too. */
enum channel_wait connection_receive(struct connection *connection, int milliseconds, bool deep,
                                     struct frame *frame, struct error *error);

/* Waits for a reply of the type `expected`, and decodes it in the arena. A FAILURE becomes the
 * error. */
bool connection_await(struct connection *connection, uint64_t deadline, struct arena *arena,
                      enum message_type expected, void *reply, struct error *error);

/* One request and its reply: on this connection, or on any of a route's. */
bool connection_ask(struct connection *connection, enum message_type type, const void *request,
                    struct arena *arena, enum message_type expected, void *reply,
                    struct error *error);
bool connection_call(kcache_client *client, enum route route, enum message_type type,
                     const void *request, struct arena *arena, enum message_type expected,
                     void *reply, struct error *error);
