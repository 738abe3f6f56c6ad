/* Getting a socket with a daemon behind it that can be trusted. */
#pragma once

#include "client/client.h"
#include "proto/channel.h"

struct daemon_socket {
    int fd;             /* -1 on failure. */
    const char *socket; /* Empty for a private daemon. */
};

/* STATUS_NOT_FOUND if there is none, or if the client's settings call for a daemon of its own. */
struct daemon_socket connect_system(const kcache_client *client, struct error *error);

/* At the named socket, or the folder's. If none is there or may be started: STATUS_NOT_FOUND. */
struct daemon_socket connect_own(const kcache_client *client, struct arena *arena, bool may_start,
                                 uint64_t deadline, struct error *error);

struct daemon_socket connect_private(const kcache_client *client, const char *flag,
                                     struct error *error);

/* Decodes a reply of the type `expected` in the arena. A FAILURE becomes the error. */
bool reply_decode(struct arena *arena, const struct frame *frame, enum message_type expected,
                  void *reply, struct error *error);

/* Waits for the one message of a program that has just started. `program` is what an error calls
 * it. */
bool startup_await(struct channel *channel, const struct wait_limit *wait, const char *program,
                   struct arena *arena, enum message_type expected, void *reply,
                   struct error *error);
