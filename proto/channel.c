#include "proto/channel.h"

#include "lib/base/clock.h"
#include "proto/limits.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <sys/socket.h>
#include <unistd.h>

#define READ_BYTES (64 * KIB)

/* A compile asks for hundreds of files, one after another, and each answer arrives sooner than a
 * sleeping thread can be woken. So during such an exchange the channel polls for this long before
 * it sleeps. Each poll yields the CPU, in case the peer needs the same core. */
#define SPIN_MICROSECONDS 100

enum progress {
    PROGRESS_MADE,
    PROGRESS_NONE,
    PROGRESS_LOST,
};

void channel_init(struct channel *channel, int fd)
{
    *channel = (struct channel){.fd = fd};
}

void channel_release(struct channel *channel)
{
    if (channel->fd >= 0)
        close(channel->fd);
    buffer_release(&channel->input);
    buffer_release(&channel->output);
    channel_init(channel, -1);
}

void channel_send(struct channel *channel, enum message_type type, uint32_t id, const void *message)
{
    channel->polls = type == MESSAGE_FILE_REQUEST || type == MESSAGE_FILE_REPLY;
    frame_append_message(&channel->output, type, id, message);
}

static enum progress progress_of(ssize_t moved, struct error *error)
{
    if (moved > 0)
        return PROGRESS_MADE;
    if (moved < 0 && (errno == EAGAIN || errno == EINTR))
        return PROGRESS_NONE;
    error_set(error, STATUS_DAEMON, "lost the connection to kcached: %s",
              moved < 0 ? error_describe(errno) : "it was closed");
    return PROGRESS_LOST;
}

static enum progress out_of_memory(struct error *error)
{
    error_set(error, STATUS_MEMORY, "out of memory");
    return PROGRESS_LOST;
}

static enum progress output_write(struct channel *channel, struct error *error)
{
    struct buffer *output = &channel->output;
    if (output->failed)
        return out_of_memory(error);
    if (!output->size)
        return PROGRESS_NONE;
    ssize_t moved = send(channel->fd, output->data + channel->sent, output->size - channel->sent,
                         MSG_DONTWAIT | MSG_NOSIGNAL);
    enum progress progress = progress_of(moved, error);
    if (moved > 0)
        channel->sent += (size_t)moved;
    if (channel->sent == output->size) {
        buffer_consume(output, output->size);
        channel->sent = 0;
    }
    return progress;
}

static enum progress input_read(struct channel *channel, size_t frame_size, struct error *error)
{
    struct buffer *input = &channel->input;
    buffer_consume(input, channel->consumed);
    channel->consumed = 0;

    size_t missing = frame_size - input->size;
    uint8_t *end = buffer_reserve(input, missing > READ_BYTES ? missing : READ_BYTES);
    if (!end)
        return out_of_memory(error);
    ssize_t moved = recv(channel->fd, end, input->capacity - input->size, MSG_DONTWAIT);
    if (moved > 0) {
        input->size += (size_t)moved;
        channel->received += (size_t)moved;
    }
    return progress_of(moved, error);
}

bool channel_flush(struct channel *channel, int milliseconds, struct error *error)
{
    while (channel->output.size || channel->output.failed) {
        enum progress progress = output_write(channel, error);
        if (progress == PROGRESS_LOST)
            return false;
        if (progress == PROGRESS_NONE &&
            poll(&(struct pollfd){.fd = channel->fd, .events = POLLOUT}, 1, milliseconds) == 0)
            return FAIL(error, STATUS_HUNG, "kcached takes no more bytes");
    }
    return true;
}

static enum frame_scan input_scan(struct channel *channel, struct frame *frame, size_t *size)
{
    struct bytes unread = bytes_of("", 0);
    if (channel->input.data)
        unread = bytes_of(channel->input.data + channel->consumed,
                          channel->input.size - channel->consumed);
    return frame_scan(unread, frame, size);
}

enum channel_wait channel_receive(struct channel *channel, int milliseconds, struct frame *frame,
                                  struct error *error)
{
    uint64_t spin_end = 0;
    for (;;) {
        size_t size;
        enum frame_scan scan = input_scan(channel, frame, &size);
        if (scan == FRAME_COMPLETE) {
            channel->consumed += size;
            return CHANNEL_FRAME;
        }
        if (scan == FRAME_INVALID) {
            error_set(error, STATUS_DAEMON, "the other end does not speak kcache's protocol");
            return CHANNEL_LOST;
        }

        /* The peer may have sent an error before it closed, so read even if the write failed. */
        enum progress wrote = output_write(channel, error);
        enum progress read = input_read(channel, size, error);
        if (read == PROGRESS_LOST || (wrote == PROGRESS_LOST && read == PROGRESS_NONE))
            return CHANNEL_LOST;
        if (channel->polls && (read == PROGRESS_MADE || wrote == PROGRESS_MADE))
            spin_end = clock_microseconds() + SPIN_MICROSECONDS;
        if (read == PROGRESS_MADE)
            continue;

        struct pollfd waiting = {channel->fd, channel->output.size ? POLLIN | POLLOUT : POLLIN, 0};
        if (clock_microseconds() < spin_end)
            sched_yield();
        else if (poll(&waiting, 1, milliseconds) <= 0)
            return CHANNEL_QUIET;
    }
}

bool channel_await(struct channel *channel, struct frame *frame)
{
    struct error ignored;
    enum channel_wait wait;
    while ((wait = channel_receive(channel, -1, frame, &ignored)) == CHANNEL_QUIET) {
    }
    return wait == CHANNEL_FRAME;
}
