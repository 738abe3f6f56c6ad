#include "client/transport/other_release.h"

#include "lib/base/clock.h"

#include <stdatomic.h>
#include <unistd.h>

#define POLL_MICROSECONDS 50000

static bool is_busy(const struct daemon_status *state)
{
    return state->compiling || state->waiting || state->uploads;
}

static bool daemon_ask(struct connection *connection, enum message_type type, uint64_t deadline,
                       struct daemon_status *state, struct error *error)
{
    channel_send(&connection->channel, type, 0, NULL);
    return connection_await(connection, deadline, &connection->arena, MESSAGE_DAEMON_STATUS, state,
                            error);
}

/* Work that arrives between the status and the stop is not lost. The daemon finishes its uploads,
 * and a client that is cut off sends its request again. */
void other_release_handle(struct connection *connection, bool may_replace, uint64_t deadline,
                          struct error *error)
{
    kcache_client *client = connection->client;
    bool replaces = may_replace && connection->welcome.version < KCACHE_RELEASE_NUMBER;
    bool waits = replaces && !atomic_exchange(&client->has_awaited_older, true);
    uint64_t patience = deadline_after(client->settings.daemon_milliseconds);
    struct daemon_status state;
    while (daemon_ask(connection, MESSAGE_STATUS, deadline, &state, error)) {
        if (replaces && !is_busy(&state)) {
            /* The only reply is that the connection closes. */
            daemon_ask(connection, MESSAGE_STOP, deadline, &state, error);
            return;
        }
        if (!waits || !milliseconds_until(patience)) {
            error_set(error, STATUS_UNSUPPORTED,
                      "kcached%s%s is of release %s, and this client is of " KCACHE_RELEASE ": %s",
                      *connection->socket ? " at " : "", connection->socket, state.release,
                      replaces ? "it is replaced once it has finished its work"
                               : "install the same release for both, and restart kcached");
            return;
        }
        usleep(POLL_MICROSECONDS);
    }
}
