/* One connection to a daemon, and a client's list of the idle ones.
 *
 * A call takes a connection for itself, and gives it back when nothing is in flight on it. So
 * threads never share a connection, and replies need no routing between threads. */
#pragma once

#include "kcache.h"
#include "proto/channel.h"

#include <sys/types.h>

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

/* Takes over the descriptor. `socket` is empty for a private daemon. Returns NULL on failure. */
struct connection *connection_new(kcache_client *client, int fd, const char *socket,
                                  struct error *error);

/* Frees a connection and every one that follows it in its list. */
void connections_free(struct connection *first);

/* Takes a connection to a private daemon, or to a shared one, out of an idle list. Returns NULL if
 * the list has none that this process can still use. */
struct connection *idle_take(struct connection **idle, bool is_private);
void idle_put(struct connection **idle, struct connection *connection);
