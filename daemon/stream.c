#include "daemon/stream.h"

#include "lib/base/process.h"
#include "proto/limits.h"

/* An idle link keeps no more than this, so that a thousand of them stay cheap. */
#define KEPT_BYTES (16 * KIB)

#define TURN_FRAMES 64
#define TURN_BYTES (256 * KIB)

static void output_flush(struct link *link);
static void link_settle(struct link *link);

static bool is_closing(struct link *link)
{
    return uv_is_closing((uv_handle_t *)&link->pipe);
}

void link_init(struct link *link, uv_loop_t *loop)
{
    uv_pipe_init(loop, &link->pipe, false);
    uv_idle_init(loop, &link->turn);
    uv_timer_init(loop, &link->stall);
    link->pipe.data = link->turn.data = link->stall.data = link;
}

static void on_timer_closed(uv_handle_t *handle)
{
    struct link *link = handle->data;
    buffer_release(&link->input);
    buffer_release(&link->output);
    buffer_release(&link->writing);
    link->on_closed(link);
}

static void on_pipe_closed(uv_handle_t *handle)
{
    struct link *link = handle->data;
    uv_close((uv_handle_t *)&link->stall, on_timer_closed);
}

void link_close(struct link *link)
{
    if (is_closing(link))
        return;
    uv_timer_stop(&link->stall);
    uv_close((uv_handle_t *)&link->turn, NULL);
    uv_close((uv_handle_t *)&link->pipe, on_pipe_closed);
}

void link_part(struct link *link)
{
    link->parting = true;
    output_flush(link);
}

static void on_written(uv_write_t *write, int status)
{
    struct link *link = CONTAINER_OF(write, struct link, write);
    link->busy = false;
    uv_timer_stop(&link->stall);
    buffer_release(&link->writing);
    if (status < 0)
        link_close(link);
    output_flush(link);
    link_settle(link);
}

/* Hands what the socket would not take at once to libuv, which needs it to stay where it is. */
static void output_queue(struct link *link, uv_buf_t rest)
{
    link->writing = link->output;
    link->output = (struct buffer){0};
    link->busy = uv_write(&link->write, link_stream(link), &rest, 1, on_written) == 0;
    if (!link->busy)
        link_close(link);
    link_settle(link);
}

static void output_flush(struct link *link)
{
    struct buffer *output = &link->output;
    if (link->delivering || link->busy || is_closing(link))
        return;
    if (output->size) {
        uv_buf_t all = {.base = (char *)output->data, .len = output->size};
        int written = uv_try_write(link_stream(link), &all, 1);
        size_t done = written > 0 ? (size_t)written : 0;
        if (done < all.len) {
            output_queue(link, (uv_buf_t){.base = all.base + done, .len = all.len - done});
            return;
        }
        output->size = 0;
        if (output->capacity > KEPT_BYTES)
            buffer_release(output);
    }
    if (link->parting)
        link_close(link);
}

void link_send(struct link *link, enum message_type type, uint32_t id, const void *message)
{
    if (is_closing(link))
        return;
    frame_append_message(&link->output, type, id, message);
    output_flush(link);
}

void link_send_frame(struct link *link, const struct frame *frame)
{
    if (is_closing(link))
        return;
    frame_append(&link->output, frame);
    output_flush(link);
}

static bool is_blocked(const struct link *link)
{
    return link->held || link->output.size >= TURN_BYTES;
}

static bool head_admit(struct link *link, const struct frame *frame, size_t size, bool whole)
{
    bool admitted = link->expected || !link->admits || link->admits(link, frame->type, size, whole);
    link->expected = size;
    return admitted;
}

/* Delivers one turn's worth of the frames in `input`, and returns how many bytes they took. */
static size_t frames_deliver(struct link *link, struct bytes input)
{
    size_t taken = 0;
    link->delivering = true;
    for (unsigned count = 0;
         !is_closing(link) && !link->parting && input.size - taken >= FRAME_HEAD_BYTES; count++) {
        struct frame frame;
        size_t size;
        enum frame_scan scan =
            frame_scan(bytes_of(input.data + taken, input.size - taken), &frame, &size);
        if (scan == FRAME_INVALID || !head_admit(link, &frame, size, scan == FRAME_COMPLETE)) {
            link_close(link);
            break;
        }
        link->paused = scan == FRAME_COMPLETE && (count == TURN_FRAMES || is_blocked(link));
        if (scan != FRAME_COMPLETE || link->paused)
            break;
        link->expected = 0;
        uv_timer_stop(&link->stall);
        link->on_frame(link, &frame);
        taken += size;
    }
    link->delivering = false;
    output_flush(link);
    if (link->paused && !is_closing(link))
        uv_read_stop(link_stream(link));
    return link->parting ? input.size : taken;
}

static void input_deliver(struct link *link)
{
    buffer_consume(&link->input, frames_deliver(link, buffer_bytes(&link->input)));
    if (!link->input.size)
        buffer_release(&link->input);
}

static void on_turn(uv_idle_t *turn)
{
    struct link *link = turn->data;
    uv_idle_stop(turn);
    link->paused = false;
    input_deliver(link);
    if (!link->paused && !is_closing(link))
        link_start(link);
    link_settle(link);
}

/* A frame may take as long as it likes, so long as it keeps moving at more than a trickle. */
static void on_stall(uv_timer_t *timer)
{
    struct link *link = timer->data;
    size_t unwritten = uv_stream_get_write_queue_size(link_stream(link));
    if (link->input.size < link->unread + TURN_BYTES && unwritten == link->unwritten)
        link_close(link);
    link_settle(link);
}

/* Arranges for whatever the link is waiting for now. */
static void link_settle(struct link *link)
{
    if (link->delivering || is_closing(link))
        return;
    if (link->paused && !is_blocked(link))
        uv_idle_start(&link->turn, on_turn);
    if (!link->stall_milliseconds || !(link->busy || (link->input.size && !link->paused))) {
        uv_timer_stop(&link->stall);
    } else if (!uv_is_active((uv_handle_t *)&link->stall)) {
        link->unread = link->input.size;
        link->unwritten = uv_stream_get_write_queue_size(link_stream(link));
        uv_timer_start(&link->stall, on_stall, link->stall_milliseconds, 0);
    }
}

void link_hold(struct link *link, bool held)
{
    bool released = link->held && !held;
    link->held = held;
    if (released)
        link_settle(link);
}

/* All links read into one buffer. Only a frame that is split across reads is copied, and memory
 * grows with the bytes that came, not with the length that was announced. */
static void on_allocate(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer)
{
    static char shared[TURN_BYTES];
    (void)handle;
    (void)suggested;
    *buffer = uv_buf_init(shared, sizeof shared);
}

static void on_read(uv_stream_t *stream, ssize_t size, const uv_buf_t *buffer)
{
    struct link *link = stream->data;
    if (size < 0)
        link_close(link);
    if (size <= 0)
        return;

    if (link->input.size) {
        buffer_append(&link->input, buffer->base, (size_t)size);
        input_deliver(link);
    } else {
        size_t taken = frames_deliver(link, bytes_of(buffer->base, (size_t)size));
        buffer_append(&link->input, buffer->base + taken, (size_t)size - taken);
    }
    link_settle(link);
}

void link_start(struct link *link)
{
    if (uv_read_start(link_stream(link), on_allocate, on_read) != 0)
        link_close(link);
}

int link_spawn(struct link *link, uv_process_t *process, const char *program, uv_exit_cb on_exit)
{
    uv_stdio_container_t descriptors[STARTER_FD + 1] = {
        [2] = {.flags = UV_INHERIT_FD, .data.fd = 2},
        [STARTER_FD] = {.flags = UV_CREATE_PIPE | UV_READABLE_PIPE | UV_WRITABLE_PIPE,
                        .data.stream = link_stream(link)},
    };
    struct arena arena = {0};
    uv_process_options_t options = {
        .file = program,
        .args = (char *[]){(char *)program, NULL},
        .env = (char **)environment_finish(&arena, (struct texts){0}),
        .cwd = "/",
        .flags = UV_PROCESS_DETACHED, /* Ctrl-C at the daemon's terminal is for the daemon. */
        .stdio = descriptors,
        .stdio_count = COUNT_OF(descriptors),
        .exit_cb = on_exit,
    };
    int result = uv_spawn(link->pipe.loop, process, &options);
    arena_release(&arena);
    if (result == 0)
        link_start(link);
    return result;
}
