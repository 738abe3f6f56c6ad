#include "daemon/stream.h"

#include "lib/base/process.h"
#include "proto/limits.h"

/* An idle stream keeps a buffer of at most this size, so that a thousand streams stay cheap. */
#define KEPT_BYTES (16 * KIB)

#define TURN_FRAMES 64
#define TURN_BYTES (256 * KIB)

static void output_flush(struct stream *stream);
static void stream_schedule(struct stream *stream);

static bool is_closing(struct stream *stream)
{
    return uv_is_closing((uv_handle_t *)&stream->pipe);
}

void stream_init(struct stream *stream, uv_loop_t *loop)
{
    uv_pipe_init(loop, &stream->pipe, false);
    uv_idle_init(loop, &stream->turn);
    uv_timer_init(loop, &stream->stall);
    stream->pipe.data = stream->turn.data = stream->stall.data = stream;
}

static void on_timer_closed(uv_handle_t *handle)
{
    struct stream *stream = handle->data;
    buffer_release(&stream->input);
    buffer_release(&stream->output);
    buffer_release(&stream->writing);
    stream->on_closed(stream);
}

static void on_pipe_closed(uv_handle_t *handle)
{
    struct stream *stream = handle->data;
    uv_close((uv_handle_t *)&stream->stall, on_timer_closed);
}

void stream_close(struct stream *stream)
{
    if (is_closing(stream))
        return;
    uv_timer_stop(&stream->stall);
    uv_close((uv_handle_t *)&stream->turn, NULL);
    uv_close((uv_handle_t *)&stream->pipe, on_pipe_closed);
}

void stream_finish(struct stream *stream)
{
    stream->finishing = true;
    output_flush(stream);
}

static void on_written(uv_write_t *write, int status)
{
    struct stream *stream = CONTAINER_OF(write, struct stream, write);
    stream->busy = false;
    uv_timer_stop(&stream->stall);
    buffer_release(&stream->writing);
    if (status < 0)
        stream_close(stream);
    output_flush(stream);
    stream_schedule(stream);
}

/* Queues with libuv the output that the socket would not take at once. libuv needs those bytes to
 * stay in place, so later output goes to a new buffer. */
static void output_queue(struct stream *stream, uv_buf_t rest)
{
    stream->writing = stream->output;
    stream->output = (struct buffer){0};
    stream->busy = uv_write(&stream->write, stream_handle(stream), &rest, 1, on_written) == 0;
    if (!stream->busy)
        stream_close(stream);
    stream_schedule(stream);
}

static void output_flush(struct stream *stream)
{
    struct buffer *output = &stream->output;
    if (stream->delivering || stream->busy || is_closing(stream))
        return;
    if (output->size) {
        uv_buf_t all = {.base = (char *)output->data, .len = output->size};
        int written = uv_try_write(stream_handle(stream), &all, 1);
        size_t done = written > 0 ? (size_t)written : 0;
        if (done < all.len) {
            output_queue(stream, (uv_buf_t){.base = all.base + done, .len = all.len - done});
            return;
        }
        output->size = 0;
        if (output->capacity > KEPT_BYTES)
            buffer_release(output);
    }
    if (stream->finishing)
        stream_close(stream);
}

void stream_send(struct stream *stream, enum message_type type, uint32_t id, const void *message)
{
    if (is_closing(stream))
        return;
    frame_append_message(&stream->output, type, id, message);
    output_flush(stream);
}

void stream_send_frame(struct stream *stream, const struct frame *frame)
{
    if (is_closing(stream))
        return;
    frame_append(&stream->output, frame);
    output_flush(stream);
}

static bool is_blocked(const struct stream *stream)
{
    return stream->held || stream->output.size >= TURN_BYTES;
}

static bool head_admit(struct stream *stream, const struct frame *frame, size_t size, bool whole)
{
    bool admitted =
        stream->expected || !stream->admits || stream->admits(stream, frame->type, size, whole);
    stream->expected = size;
    return admitted;
}

/* Delivers one turn's worth of the frames in `input`, and returns how many bytes they took. */
static size_t frames_deliver(struct stream *stream, struct bytes input)
{
    size_t taken = 0;
    stream->delivering = true;
    for (unsigned count = 0;
         !is_closing(stream) && !stream->finishing && input.size - taken >= FRAME_HEAD_BYTES;
         count++) {
        struct frame frame;
        size_t size;
        enum frame_scan scan =
            frame_scan(bytes_of(input.data + taken, input.size - taken), &frame, &size);
        if (scan == FRAME_INVALID || !head_admit(stream, &frame, size, scan == FRAME_COMPLETE)) {
            stream_close(stream);
            break;
        }
        stream->paused = scan == FRAME_COMPLETE && (count == TURN_FRAMES || is_blocked(stream));
        if (scan != FRAME_COMPLETE || stream->paused)
            break;
        stream->expected = 0;
        uv_timer_stop(&stream->stall);
        stream->on_frame(stream, &frame);
        taken += size;
    }
    stream->delivering = false;
    output_flush(stream);
    if (stream->paused && !is_closing(stream))
        uv_read_stop(stream_handle(stream));
    return stream->finishing ? input.size : taken;
}

static void input_deliver(struct stream *stream)
{
    buffer_consume(&stream->input, frames_deliver(stream, buffer_bytes(&stream->input)));
    if (!stream->input.size)
        buffer_release(&stream->input);
}

static void on_turn(uv_idle_t *turn)
{
    struct stream *stream = turn->data;
    uv_idle_stop(turn);
    stream->paused = false;
    input_deliver(stream);
    if (!stream->paused && !is_closing(stream))
        stream_start(stream);
    stream_schedule(stream);
}

/* A frame has no time limit. The stream closes only if, since the timer started, less than
 * TURN_BYTES has arrived and nothing has been written. */
static void on_stall(uv_timer_t *timer)
{
    struct stream *stream = timer->data;
    size_t unwritten = uv_stream_get_write_queue_size(stream_handle(stream));
    if (stream->input.size < stream->unread + TURN_BYTES && unwritten == stream->unwritten)
        stream_close(stream);
    stream_schedule(stream);
}

/* Schedules the next delivery, and starts or stops the stall timer, to suit the stream's state. */
static void stream_schedule(struct stream *stream)
{
    if (stream->delivering || is_closing(stream))
        return;
    if (stream->paused && !is_blocked(stream))
        uv_idle_start(&stream->turn, on_turn);
    if (!stream->stall_milliseconds || !(stream->busy || (stream->input.size && !stream->paused))) {
        uv_timer_stop(&stream->stall);
    } else if (!uv_is_active((uv_handle_t *)&stream->stall)) {
        stream->unread = stream->input.size;
        stream->unwritten = uv_stream_get_write_queue_size(stream_handle(stream));
        uv_timer_start(&stream->stall, on_stall, stream->stall_milliseconds, 0);
    }
}

void stream_hold(struct stream *stream, bool held)
{
    bool released = stream->held && !held;
    stream->held = held;
    if (released)
        stream_schedule(stream);
}

/* All streams read into one buffer. Only input that cannot be delivered at once is copied. So
 * memory grows with the bytes that arrived, and not with the length that a frame announced. */
static void on_allocate(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer)
{
    static char shared[TURN_BYTES];
    (void)handle;
    (void)suggested;
    *buffer = uv_buf_init(shared, sizeof shared);
}

static void on_read(uv_stream_t *handle, ssize_t size, const uv_buf_t *buffer)
{
    struct stream *stream = handle->data;
    if (size < 0)
        stream_close(stream);
    if (size <= 0)
        return;

    if (stream->input.size) {
        buffer_append(&stream->input, buffer->base, (size_t)size);
        input_deliver(stream);
    } else {
        size_t taken = frames_deliver(stream, bytes_of(buffer->base, (size_t)size));
        buffer_append(&stream->input, buffer->base + taken, (size_t)size - taken);
    }
    stream_schedule(stream);
}

void stream_start(struct stream *stream)
{
    if (uv_read_start(stream_handle(stream), on_allocate, on_read) != 0)
        stream_close(stream);
}

int stream_spawn(struct stream *stream, uv_process_t *process, const char *program,
                 uv_exit_cb on_exit)
{
    uv_stdio_container_t descriptors[STARTER_FD + 1] = {
        [2] = {.flags = UV_INHERIT_FD, .data.fd = 2},
        [STARTER_FD] = {.flags = UV_CREATE_PIPE | UV_READABLE_PIPE | UV_WRITABLE_PIPE,
                        .data.stream = stream_handle(stream)},
    };
    struct arena arena = {0};
    uv_process_options_t options = {
        .file = program,
        .args = (char *[]){(char *)program, NULL},
        .env = (char **)environment_finish(&arena, (struct texts){0}),
        .cwd = "/",
        .flags = UV_PROCESS_DETACHED, /* Ctrl-C must reach only the daemon. */
        .stdio = descriptors,
        .stdio_count = COUNT_OF(descriptors),
        .exit_cb = on_exit,
    };
    int result = uv_spawn(stream->pipe.loop, process, &options);
    arena_release(&arena);
    if (result == 0)
        stream_start(stream);
    return result;
}
