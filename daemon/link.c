#include "daemon/link.h"

#include "proto/bounds.h"

/* An idle link keeps no more than this, so that a thousand of them stay cheap. */
#define KEPT_BYTES (16 * KIB)

static void output_flush(struct link *link);

static bool is_closing(struct link *link)
{
    return uv_is_closing((uv_handle_t *)&link->pipe);
}

void link_init(struct link *link, uv_loop_t *loop)
{
    uv_pipe_init(loop, &link->pipe, false);
    link->pipe.data = link;
}

static void on_pipe_closed(uv_handle_t *handle)
{
    struct link *link = handle->data;
    buffer_release(&link->input);
    buffer_release(&link->output);
    buffer_release(&link->writing);
    link->on_closed(link);
}

void link_close(struct link *link)
{
    if (!is_closing(link))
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
    buffer_release(&link->writing);
    if (status < 0)
        link_close(link);
    output_flush(link);
}

/* Hands what the socket would not take at once to libuv, which needs it to stay where it is. */
static void output_queue(struct link *link, uv_buf_t rest)
{
    link->writing = link->output;
    link->output = (struct buffer){0};
    link->busy = uv_write(&link->write, link_stream(link), &rest, 1, on_written) == 0;
    if (!link->busy)
        link_close(link);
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
    frame_append_message(&link->output, type, id, message);
    output_flush(link);
}

void link_send_frame(struct link *link, const struct frame *frame)
{
    frame_append(&link->output, frame);
    output_flush(link);
}

/* Delivers the whole frames in `input`, and returns how many bytes they took. */
static size_t frames_deliver(struct link *link, struct bytes input)
{
    size_t taken = 0;
    link->delivering = true;
    while (!is_closing(link) && !link->parting) {
        struct frame frame;
        size_t size;
        enum frame_scan scan =
            frame_scan(bytes_of(input.data + taken, input.size - taken), &frame, &size);
        if (scan == FRAME_INVALID)
            link_close(link);
        if (scan != FRAME_COMPLETE)
            break;
        link->on_frame(link, &frame);
        taken += size;
    }
    link->delivering = false;
    output_flush(link);
    return link->parting ? input.size : taken;
}

/* All links read into one buffer. Only a frame that is split across reads is copied, and memory
 * grows with the bytes that came, not with the length that was announced. */
static void on_allocate(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer)
{
    static char shared[256 * KIB];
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

    if (!link->input.size) {
        size_t taken = frames_deliver(link, bytes_of(buffer->base, (size_t)size));
        buffer_append(&link->input, buffer->base + taken, (size_t)size - taken);
        return;
    }
    buffer_append(&link->input, buffer->base, (size_t)size);
    buffer_consume(&link->input, frames_deliver(link, buffer_bytes(&link->input)));
    if (!link->input.size)
        buffer_release(&link->input);
}

void link_start(struct link *link)
{
    if (uv_read_start(link_stream(link), on_allocate, on_read) != 0)
        link_close(link);
}
