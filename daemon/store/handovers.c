#include "daemon/store/handovers.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

/* A client that keeps sending cannot hold the daemon for longer than this many reads. */
#define MAX_READS 2048
#define SOCKET_BYTES (1 << 20)

struct user_handover *handover_find(struct handovers *handovers, uid_t user)
{
    for (size_t i = 0; i < handovers->count; i++)
        if (handovers->items[i].user == user)
            return &handovers->items[i];
    return NULL;
}

static struct user_handover handover_remove(struct handovers *handovers, size_t index)
{
    struct user_handover *items = handovers->items;
    struct user_handover removed = items[index];
    memmove(items + index, items + index + 1, (--handovers->count - index) * sizeof *items);
    return removed;
}

static bool handover_init(struct user_handover *handover, int folder_fd)
{
    int ends[2];
    if (!answer_file_open(&handover->answers, folder_fd))
        return false;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
        answer_file_close(&handover->answers);
        return false;
    }
    handover->daemon_end = ends[0];
    handover->client_end = ends[1];
    setsockopt(ends[1], SOL_SOCKET, SO_SNDBUF, &(int){SOCKET_BYTES}, sizeof(int));
    return true;
}

void handovers_close_oldest(struct handovers *handovers)
{
    struct user_handover handover = handover_remove(handovers, 0);
    close(handover.daemon_end);
    close(handover.client_end);
    answer_file_close(&handover.answers);
}

const struct user_handover *handover_open(struct handovers *handovers, uid_t user, int folder_fd)
{
    const struct user_handover *found = handover_find(handovers, user);
    struct user_handover handover = {user};
    if (found)
        handover = handover_remove(handovers, (size_t)(found - handovers->items));
    else if (!handover_init(&handover, folder_fd))
        return NULL;
    handovers->items[handovers->count] = handover;
    return &handovers->items[handovers->count++];
}

void handovers_collect(const struct handovers *handovers, struct arena *arena,
                       struct stats_update *update)
{
    struct pollfd ends[MAX_HANDOVERS];
    for (size_t i = 0; i < handovers->count; i++)
        ends[i] = (struct pollfd){handovers->items[i].daemon_end, POLLIN};
    if (!handovers->count || poll(ends, handovers->count, 0) <= 0)
        return;
    for (size_t i = 0; i < handovers->count; i++) {
        struct published_uses uses = {0};
        struct published_use chunk[USES_PER_WRITE];
        ssize_t bytes;
        for (size_t reads = 0; ends[i].revents && reads < MAX_READS &&
                               (bytes = recv(ends[i].fd, chunk, sizeof chunk, MSG_DONTWAIT)) > 0;
             reads++)
            uses_take(arena, chunk, (size_t)bytes / sizeof *chunk, &uses);
        uses_sum(arena, handovers->items[i].user, &uses, update);
    }
}

void handovers_close(struct handovers *handovers)
{
    while (handovers->count)
        handovers_close_oldest(handovers);
}
