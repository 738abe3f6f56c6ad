#include "client/transport/rpc.h"

#include "client/transport/connect.h"
#include "lib/base/clock.h"

#include <limits.h>

#define PING_ID UINT32_MAX

#define PINGS_PER_TIMEOUT 5

static bool hang_report(kcache_client *client, const char *socket, struct error *error)
{
    if (*socket)
        client->hung_until = clock_microseconds() + HUNG_MICROSECONDS;
    return FAIL(error, STATUS_HUNG,
                "kcached%s%s gave no sign of life in %g s: it is stopped, or its disk is; `kcache "
                "stop` ends it",
                *socket ? " at " : "", socket, (double)client->settings.daemon_milliseconds / 1000);
}

enum channel_wait connection_receive(struct connection *connection, int milliseconds, bool deep,
                                     struct frame *frame, struct error *error)
{
    struct channel *channel = &connection->channel;
    uint64_t timeout = connection->client->settings.daemon_milliseconds;
    uint64_t step = timeout / PINGS_PER_TIMEOUT + 1;
    uint64_t max = milliseconds < 0 ? INT_MAX : (uint64_t)milliseconds;
    max = max < step ? max : step;

    uint64_t received = channel->received;
    uint64_t start = clock_microseconds();
    enum channel_wait wait = channel_receive(channel, (int)max, frame, error);
    if (wait != CHANNEL_QUIET || channel->received != received) {
        connection->silence = 0;
        return wait == CHANNEL_FRAME && frame->id == PING_ID ? CHANNEL_QUIET : wait;
    }

    /* Time during which this process was itself stopped does not count. */
    uint64_t waited = clock_microseconds() - start;
    uint64_t before = connection->silence / MILLISECOND;
    connection->silence += waited < max * MILLISECOND ? waited : max * MILLISECOND;
    if (connection->silence / MILLISECOND >= timeout) {
        hang_report(connection->client, connection->socket, error);
        return CHANNEL_LOST;
    }
    if (connection->silence / MILLISECOND / step != before / step)
        channel_send(channel, MESSAGE_PING, PING_ID, &(struct ping){deep});
    return CHANNEL_QUIET;
}

static bool reply_wait(struct connection *connection, uint64_t deadline, bool deep,
                       struct arena *arena, enum message_type expected, void *reply,
                       struct error *error)
{
    struct frame frame;
    enum channel_wait wait;
    struct wait_limit limit = client_wait_limit(connection->client, deadline);
    while ((wait = connection_receive(connection, wait_milliseconds(&limit), deep, &frame,
                                      error)) == CHANNEL_QUIET)
        if (!wait_may_continue(&limit, "kcached", error))
            return false;
    return wait == CHANNEL_FRAME && reply_decode(arena, &frame, expected, reply, error);
}

bool connection_await(struct connection *connection, uint64_t deadline, struct arena *arena,
                      enum message_type expected, void *reply, struct error *error)
{
    return reply_wait(connection, deadline, false, arena, expected, reply, error);
}

bool connection_request(struct connection *connection, enum message_type type, const void *request,
                        struct arena *arena, enum message_type expected, void *reply,
                        struct error *error)
{
    /* These requests may keep the store busy for a long time, so their pings do not check the
     * store. */
    bool slow = type == MESSAGE_REMOVE || type == MESSAGE_GC_REQUEST ||
                type == MESSAGE_VERIFY_REQUEST || !*connection->socket;
    channel_send(&connection->channel, type, 0, request);
    return reply_wait(connection, 0, !slow, arena, expected, reply, error);
}
