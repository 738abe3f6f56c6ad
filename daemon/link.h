/* Frames over a socket on the event loop: to a client, or to a worker.
 *
 * Sending never blocks. What is sent while frames are being delivered goes out in one write after
 * the last of them, so a batch costs one system call. When the other end closes, breaks the
 * framing or cannot be written to, the link closes itself. However it closes, `on_closed` runs
 * once, later, and may free it. */
#pragma once

#include "proto/frame.h"

#include <uv.h>

#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

struct link {
    uv_pipe_t pipe;
    void (*on_frame)(struct link *link, const struct frame *frame); /* Lends the frame. */
    void (*on_closed)(struct link *link);

    struct buffer input, output, writing;
    uv_write_t write;
    bool delivering, busy, parting;
};

/* The caller sets the two callbacks, connects the pipe, and then starts it. */
void link_init(struct link *link, uv_loop_t *loop);
void link_start(struct link *link);
void link_close(struct link *link);

/* Delivers nothing more, and closes once what was sent has been written. */
void link_part(struct link *link);

void link_send(struct link *link, enum message_type type, uint32_t id, const void *message);
void link_send_frame(struct link *link, const struct frame *frame);

static inline uv_stream_t *link_stream(struct link *link)
{
    return (uv_stream_t *)&link->pipe;
}
