/* Sends a request to a daemon on a connection, and waits for the reply.
 *
 * No wait is endless. The client pings a daemon that falls silent, and a daemon that is only busy
 * compiling answers at once. If the daemon does not answer, the call fails with STATUS_HUNG, and
 * the client avoids that daemon for HUNG_MICROSECONDS. */
#pragma once

#include "client/client.h"
#include "client/transport/connection.h"

#define HUNG_MICROSECONDS (30 * SECOND)

/* Works as channel_receive does, but also pings a silent daemon. With `deep`, a daemon whose store
 * does not respond counts as hung too. */
enum channel_wait connection_receive(struct connection *connection, int milliseconds, bool deep,
                                     struct frame *frame, struct error *error);

/* Waits for a reply of the type `expected`, and decodes it in the arena. A FAILURE becomes the
 * error. */
bool connection_await(struct connection *connection, uint64_t deadline, struct arena *arena,
                      enum message_type expected, void *reply, struct error *error);

/* Sends one request, and waits for its reply. */
bool connection_request(struct connection *connection, enum message_type type, const void *request,
                        struct arena *arena, enum message_type expected, void *reply,
                        struct error *error);
