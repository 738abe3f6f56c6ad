#include "client/transport/handover.h"

#include "client/transport/lock.h"
#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "lib/base/process.h"
#include "lib/base/socket.h"

#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>

/* A handover costs a round trip, which a program that asks only once would not earn back. */
#define FIRST_REQUESTS 2
#define REPLY_BYTES 1024

/* How long the client waits before it asks again. */
#define PAUSE_MICROSECONDS SECOND
#define REFUSED_MICROSECONDS (60 * SECOND)

void handover_release(struct handover *handover)
{
    if (!handover || __atomic_sub_fetch(&handover->holders, 1, __ATOMIC_ACQ_REL))
        return;
    for (size_t i = 0; i < HANDOVER_FILES; i++)
        kept_file_close(&handover->files[i]);
    free(handover);
}

/* Takes the caller's hold on `next`. */
static void handover_replace(struct handover_slot *slot, struct handover *expected,
                             struct handover *next)
{
    global_lock();
    bool is_expected = slot->handover == expected;
    if (is_expected)
        slot->handover = next;
    global_unlock();
    handover_release(is_expected ? expected : next);
}

/* Returns the type of the reply, or 0 if there is none. */
static unsigned reply_receive(int fd, struct handover *handover)
{
    uint8_t reply[REPLY_BYTES];
    int files[HANDOVER_FILES];
    if (poll(&(struct pollfd){fd, POLLIN}, 1, HANDOVER_MILLISECONDS) != 1)
        return 0;
    ssize_t size = socket_receive_files(fd, reply, sizeof reply, files, HANDOVER_FILES);
    for (size_t i = 0; i < HANDOVER_FILES; i++) {
        struct stat status;
        int file = files[i] < 0 ? -1 : descriptor_raise(files[i]);
        if (file >= 0 && fstat(file, &status) == 0)
            handover->files[i] = kept_file_of(file, &status);
    }
    struct frame frame;
    bool is_read = size > 0 && frame_scan(bytes_of(reply, (size_t)size), &frame, &(size_t){0}) ==
                                   FRAME_COMPLETE;
    return is_read ? frame.type : 0;
}

bool handover_is_due(struct handover_slot *slot, size_t requests)
{
    if (slot->handover || atomic_fetch_add(&slot->requests, requests) + requests < FIRST_REQUESTS ||
        clock_microseconds() < slot->next_ask)
        return false;
    slot->next_ask = clock_microseconds() + PAUSE_MICROSECONDS;
    return true;
}

void handover_ask(struct handover_slot *slot, struct channel *daemon)
{
    struct handover *handover = memory_new(sizeof *handover);
    if (!handover)
        return;
    handover->holders = 1;
    struct error ignored;
    channel_send(daemon, MESSAGE_HANDOVER_REQUEST, 0, NULL);
    unsigned type = channel_flush(daemon, HANDOVER_MILLISECONDS, &ignored)
                        ? reply_receive(daemon->fd, handover)
                        : 0;
    if (type == MESSAGE_HANDOVER)
        handover_replace(slot, NULL, handover);
    else
        handover_release(handover);
    if (type == MESSAGE_FAILURE)
        slot->next_ask = clock_microseconds() + REFUSED_MICROSECONDS;
}

struct handover *handover_take(struct handover_slot *slot)
{
    global_lock();
    struct handover *handover = slot->handover;
    if (handover)
        __atomic_add_fetch(&handover->holders, 1, __ATOMIC_RELAXED);
    global_unlock();
    if (!handover)
        return NULL;

    struct stat status;
    struct pollfd uses = {handover->files[HANDOVER_USES].fd, POLLOUT};
    bool is_open = kept_file_is_ours(&handover->files[HANDOVER_ANSWERS], &status) &&
                   kept_file_is_ours(&handover->files[HANDOVER_USES], &status) &&
                   poll(&uses, 1, 0) >= 0 && !(uses.revents & ~POLLOUT);
    if (is_open && uses.revents)
        return handover;
    if (!is_open)
        handover_replace(slot, handover, NULL);
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): that gave up only the slot's hold. */
    handover_release(handover);
    return NULL;
}
