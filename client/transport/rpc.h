/* Sends a request on a connection, and waits for the reply.
 *
 * No wait is endless. A daemon that falls silent is pinged, and one that is only compiling answers
 * at once. A daemon that does not answer is STATUS_HUNG, and the client leaves it alone for a
 * while. */
#pragma once

#include "client/client.h"
#include "client/transport/connection.h"

#define HUNG_MICROSECONDS (30 * SECOND)

/* As channel_receive, but it watches over the daemon. With `deep`, one that its disk holds up
 * counts as hung too. */
enum channel_wait connection_receive(struct connection *connection, int milliseconds, bool deep,
                                     struct frame *frame, struct error *error);

/* Waits for a reply of the type `expected`, and decodes it in the arena. A FAILURE becomes the
 * error. */
bool connection_await(struct connection *connection, uint64_t deadline, struct arena *arena,
                      enum message_type expected, void *reply, struct error *error);

/* One request and its reply. */
bool connection_ask(struct connection *connection, enum message_type type, const void *request,
                    struct arena *arena, enum message_type expected, void *reply,
                    struct error *error);
