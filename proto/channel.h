/* A channel sends and receives protocol frames over a socket, for a thread that may block. The
 * library and the worker use channels. Only one thread at a time may use a channel.
 *
 * channel_send only queues a frame. The queued bytes are written while the caller waits for a
 * frame, and input is read at the same time. So the two ends cannot deadlock, however much is
 * queued. */
#pragma once

#include "proto/frame.h"

struct channel {
    int fd;
    bool polls; /* The last message sent was part of an exchange of files. */
    struct buffer input, output;
    size_t consumed, sent;
    uint64_t received; /* The total number of bytes received. */
};

enum channel_wait {
    CHANNEL_FRAME,
    CHANNEL_QUIET, /* The time ran out, or a signal came. */
    CHANNEL_LOST,
};

void channel_init(struct channel *channel, int fd);
void channel_release(struct channel *channel); /* Closes the socket. */

void channel_send(struct channel *channel, enum message_type type, uint32_t id,
                  const void *message);

/* Waits until all queued bytes are written. Fails if no byte can be written for `milliseconds`. */
bool channel_flush(struct channel *channel, int milliseconds, struct error *error);

/* Waits for the next frame, which stays valid until the next call. The timeout restarts whenever
 * bytes are sent or received. A timeout of -1 means no timeout. */
enum channel_wait channel_receive(struct channel *channel, int milliseconds, struct frame *frame,
                                  struct error *error);

/* Like channel_receive, but has no timeout and keeps waiting after a signal. Returns false if the
 * connection is lost. */
bool channel_await(struct channel *channel, struct frame *frame);
