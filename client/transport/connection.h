/* Holds one connection to a daemon, and a client's list of idle connections.
 *
 * A library call takes a connection for itself, and returns it when no reply is outstanding. So
 * threads never share a connection, and replies need no routing between threads. */
#pragma once

#include "kcache.h"
#include "lib/base/kept_file.h"
#include "proto/channel.h"

#include <sys/types.h>

struct connection {
    kcache_client *client;
    struct channel channel;
    struct arena arena;
    const char *socket; /* Empty for a private daemon. */
    struct welcome welcome;
    uint64_t keys_stamp; /* That of the trusted keys which the daemon was sent. */
    bool restricted;     /* The daemon has tighter limits than this process. */
    struct kept_file descriptor;
    bool reused; /* The connection has been idle, so its daemon may have exited. */
    pid_t pid;   /* The process that may use the connection. */

    uint64_t silence; /* Microseconds spent waiting since the last byte arrived. */
    struct connection *next;
    bool is_idle;
    struct connection *next_open; /* In the list of all of this process's connections. */
};

/* Takes over the descriptor. `socket` is empty for a private daemon. Returns NULL on failure. */
struct connection *connection_new(kcache_client *client, int fd, const char *socket,
                                  struct error *error);

/* Frees a connection and every connection after it in its list. */
void connections_free(struct connection *first);

/* Takes a connection to a private daemon, or to a shared daemon, out of an idle list. Returns NULL
 * if the list has no such connection that this process can still use. */
struct connection *idle_take(struct connection **idle, bool is_private);
void idle_put(struct connection **idle, struct connection *connection);
