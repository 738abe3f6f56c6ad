/* Frames over a socket on the event loop: to a client, a worker or the remote helper.
 *
 * Sending never blocks. What is sent while frames are being delivered goes out in one write after
 * the last of them, so a batch costs one system call. A link delivers only so many frames in one
 * turn of the loop, and none while its output is backed up, so that the other end can neither
 * delay other links nor pile up replies.
 *
 * When the other end closes, breaks the framing, cannot be written to or stalls in mid-frame, the
 * link closes itself. However it closes, `on_closed` runs once, later, and may free it. */
#pragma once

#include "proto/frame.h"

#include <uv.h>

struct stream {
    uv_pipe_t pipe;
    void (*on_frame)(struct stream *stream, const struct frame *frame); /* Lends the frame. */
    void (*on_closed)(struct stream *stream);
    /* If set, sees the head of each frame before its body is kept. False closes the link. */
    bool (*admits)(struct stream *stream, unsigned type, size_t size, bool whole);
    uint64_t stall_milliseconds; /* 0: wait for ever. */

    size_t expected; /* The size of the frame that has been admitted, and is not yet whole. */
    struct buffer input, output, writing;
    uv_write_t write;
    uv_idle_t turn; /* Not a timer: one of 0 that restarts itself keeps the loop from polling. */
    uv_timer_t stall;
    size_t unread, unwritten; /* When that timer was set. */
    bool delivering, busy, finishing, held, paused;
};

/* The caller sets the callbacks, connects the pipe, and then starts it. */
void stream_init(struct stream *stream, uv_loop_t *loop);
void stream_start(struct stream *stream);
void stream_close(struct stream *stream);

/* While it is held, it delivers nothing. */
void stream_hold(struct stream *stream, bool held);

/* Delivers nothing more, and closes once what was sent has been written. */
void stream_finish(struct stream *stream);

/* Once the link is closing, these send nothing and keep nothing. */
void stream_send(struct stream *stream, enum message_type type, uint32_t id, const void *message);
void stream_send_frame(struct stream *stream, const struct frame *frame);

/* Starts one of our programs, with the link on its STARTER_FD. Returns libuv's result; either way
 * the caller closes `process`. */
int stream_spawn(struct stream *stream, uv_process_t *process, const char *program,
                 uv_exit_cb on_exit);

static inline uv_stream_t *stream_handle(struct stream *stream)
{
    return (uv_stream_t *)&stream->pipe;
}
