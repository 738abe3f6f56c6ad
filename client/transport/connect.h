/* Opens a socket to a daemon, starts the daemon if need be, and checks that the daemon's user is
 * trusted. The caller owns the descriptor. */
#pragma once

#include "client/client.h"
#include "proto/channel.h"

struct daemon_socket {
    int fd;             /* -1 on failure. */
    const char *socket; /* Empty for a private daemon. */
};

/* Connects to the system daemon. Fails with STATUS_NOT_FOUND if there is no system daemon, or if
 * the client's settings call for the user's own daemon. */
struct daemon_socket connect_system(const kcache_client *client, struct error *error);

/* Connects to the socket that the settings name, or else to the cache folder's socket. Fails with
 * STATUS_NOT_FOUND if no daemon is there and `may_start` is false. */
struct daemon_socket connect_own(const kcache_client *client, struct arena *arena, bool may_start,
                                 uint64_t deadline, struct error *error);

struct daemon_socket connect_private(const kcache_client *client, const char *flag,
                                     struct error *error);

/* Decodes a reply of the type `expected` in the arena. A FAILURE becomes the error. */
bool reply_decode(struct arena *arena, const struct frame *frame, enum message_type expected,
                  void *reply, struct error *error);

/* Waits for the single message that a newly started program sends. `program` is the name to use in
 * an error. */
bool startup_await(struct channel *channel, const struct wait_limit *wait, const char *program,
                   struct arena *arena, enum message_type expected, void *reply,
                   struct error *error);

/* Returns true if the client would not use a system daemon, even if there were one. */
bool own_daemon_is_wanted(const kcache_client *client);
