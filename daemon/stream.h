/* A stream sends and receives protocol frames over a socket, on the event loop. The other end is a
 * client, a worker or the remote helper.
 *
 * Sending never blocks. Frames that are sent while received frames are being delivered go out
 * together afterwards, so a batch costs one system call. A stream delivers a limited number of
 * frames in one turn of the loop, and none while its output is backed up. So the other end can
 * neither delay other streams nor pile up replies.
 *
 * The stream closes itself when the other end closes, breaks the framing, cannot be written to or
 * stalls in mid-frame. However the stream closes, `on_closed` runs once, later, and may free it. */
#pragma once

#include "proto/frame.h"

#include <uv.h>

struct stream {
    uv_pipe_t pipe;
    /* The frame is valid only during the callback. */
    void (*on_frame)(struct stream *stream, const struct frame *frame);
    void (*on_closed)(struct stream *stream);
    /* If set, checks the head of each frame before the body is buffered. False closes the
     * stream. */
    bool (*admits)(struct stream *stream, unsigned type, size_t size, bool whole);
    uint64_t stall_milliseconds; /* 0 means that a stall never times out. */

    size_t expected; /* The size of the admitted frame that has not yet been delivered, or 0. */
    struct buffer input, output, writing;
    uv_write_t write;
    /* Resumes delivery in the next turn of the loop. It is not a timer, because a zero timer that
     * restarts itself keeps the loop from polling. */
    uv_idle_t turn;
    uv_timer_t stall;
    size_t unread, unwritten; /* The sizes of input and output when `stall` was started. */
    bool delivering, busy, finishing, held, paused;
};

/* The caller sets the callbacks, calls stream_init, connects the pipe, and calls stream_start. */
void stream_init(struct stream *stream, uv_loop_t *loop);
void stream_start(struct stream *stream);
void stream_close(struct stream *stream);

/* A stream delivers no frames while it is held. */
void stream_hold(struct stream *stream, bool held);

/* Stops delivering frames, and closes the stream once all of its output has been written. */
void stream_finish(struct stream *stream);

/* Once the stream is closing, these functions discard the message. */
void stream_send(struct stream *stream, enum message_type type, uint32_t id, const void *message);
void stream_send_frame(struct stream *stream, const struct frame *frame);

/* Starts one of kcache's programs, with the stream connected to the program's STARTER_FD. Returns
 * libuv's result. The caller closes `process` whether or not the program started. */
int stream_spawn(struct stream *stream, uv_process_t *process, const char *program,
                 uv_exit_cb on_exit);

static inline uv_stream_t *stream_handle(struct stream *stream)
{
    return (uv_stream_t *)&stream->pipe;
}
