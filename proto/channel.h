/* Frames over a socket, for a thread that can afford to wait: the library's and the worker's end.
 *
 * Sending only queues. The bytes go out while the caller waits for a frame, and input is read all
 * the while, so neither side can block the other however much is queued. One thread at a time. */
#pragma once

#include "proto/frame.h"

struct channel {
    int fd;
    struct buffer input, output;
    size_t consumed, sent;
    uint64_t received; /* In all. */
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

/* Waits until all that is queued has been written, or none has been for so long. */
bool channel_flush(struct channel *channel, int milliseconds, struct error *error);

/* Waits for the next frame, which stays valid until the next call. The time counts afresh whenever
 * bytes move; -1 is for ever. */
enum channel_wait channel_receive(struct channel *channel, int milliseconds, struct frame *frame,
                                  struct error *error);

/* The same, for ever and through signals. False if the other end has gone. */
bool channel_await(struct channel *channel, struct frame *frame);
