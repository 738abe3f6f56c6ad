#include "client/transport/route.h"

#include "client/transport/connect.h"
#include "client/transport/handover.h"
#include "lib/base/clock.h"
#include "lib/base/memory.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define PING_ID UINT32_MAX
#define PINGS_IN_PATIENCE 5
#define HUNG_MICROSECONDS (30 * SECOND)

/* A daemon may be on its way out just as it is reached, and its successor too. */
#define MOST_ATTEMPTS 4

/* Between two calls the application may close every descriptor, as daemons do, and then open a file
 * that gets the same number. */
static bool descriptor_is_ours(const struct connection *connection)
{
    struct stat status;
    return fstat(connection->channel.fd, &status) == 0 &&
           status.st_dev == connection->socket_device && status.st_ino == connection->socket_inode;
}

void connections_free(struct connection *first)
{
    while (first) {
        struct connection *next = first->next;
        if (!descriptor_is_ours(first))
            first->channel.fd = -1;
        channel_release(&first->channel);
        arena_release(&first->arena);
        free(first);
        first = next;
    }
}

static bool hang_report(kcache_client *client, const char *socket, struct error *error)
{
    if (*socket)
        client->hung_until = clock_microseconds() + HUNG_MICROSECONDS;
    return FAIL(error, STATUS_HUNG,
                "kcached%s%s gave no sign of life in %g s: it is stopped, or its disk is; `kcache "
                "stop` ends it",
                *socket ? " at " : "", socket,
                (double)client->settings.patience_milliseconds / 1000);
}

enum channel_wait connection_receive(struct connection *connection, int milliseconds, bool deep,
                                     struct frame *frame, struct error *error)
{
    struct channel *channel = &connection->channel;
    uint64_t patience = connection->client->settings.patience_milliseconds;
    uint64_t step = patience / PINGS_IN_PATIENCE + 1;
    uint64_t most = milliseconds < 0 ? INT_MAX : (uint64_t)milliseconds;
    most = most < step ? most : step;

    uint64_t received = channel->received;
    uint64_t start = clock_microseconds();
    enum channel_wait wait = channel_receive(channel, (int)most, frame, error);
    if (wait != CHANNEL_QUIET || channel->received != received) {
        connection->silence = 0;
        return wait == CHANNEL_FRAME && frame->id == PING_ID ? CHANNEL_QUIET : wait;
    }

    /* Time during which we were stopped ourselves does not count. */
    uint64_t waited = clock_microseconds() - start;
    uint64_t before = connection->silence / MILLISECOND;
    connection->silence += waited < most * MILLISECOND ? waited : most * MILLISECOND;
    if (connection->silence / MILLISECOND >= patience) {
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

bool connection_ask(struct connection *connection, enum message_type type, const void *request,
                    struct arena *arena, enum message_type expected, void *reply,
                    struct error *error)
{
    /* These may keep the store busy for long themselves. */
    bool slow = type == MESSAGE_REMOVE || type == MESSAGE_SWEEP || type == MESSAGE_AUDIT ||
                !*connection->socket;
    channel_send(&connection->channel, type, 0, request);
    return reply_wait(connection, 0, !slow, arena, expected, reply, error);
}

static struct connection *connection_open(kcache_client *client, struct reach reach,
                                          const struct hello *hello, uint64_t deadline,
                                          struct error *error)
{
    struct connection *connection = reach.fd < 0 ? NULL : memory_new(sizeof *connection);
    if (!connection) {
        if (reach.fd >= 0) {
            error_set(error, STATUS_MEMORY, "out of memory");
            close(reach.fd);
        }
        return NULL;
    }
    struct stat status = {0};
    fstat(reach.fd, &status);
    *connection = (struct connection){.client = client,
                                      .pid = getpid(),
                                      .socket_device = status.st_dev,
                                      .socket_inode = status.st_ino};
    connection->socket = arena_text(&connection->arena, reach.socket);
    channel_init(&connection->channel, reach.fd);
    channel_send(&connection->channel, MESSAGE_HELLO, 0, hello);
    if (connection_await(connection, deadline, &connection->arena, MESSAGE_WELCOME,
                         &connection->welcome, error) &&
        (connection->welcome.version - 1 < PROTOCOL_VERSION ||
         FAIL(error, STATUS_UNSUPPORTED,
              "kcached speaks only a newer protocol: upgrade libkcache")))
        return connection;
    connections_free(connection);
    return NULL;
}

/* The system's daemon is used only if it can compile as this client would. */
static struct connection *system_open(kcache_client *client, const struct hello *hello,
                                      uint64_t deadline, struct error *error)
{
    struct connection *connection =
        connection_open(client, reach_system(client, error),
                        &(struct hello){hello->version, .shared = hello->shared}, deadline, error);
    if (!connection) {
        client->shuns_system |= error->status == STATUS_HUNG;
        client->hung_until = 0;
        return NULL;
    }
    const struct toolchain *toolchain = client_toolchain(client, error);
    if (!toolchain || client->settings.shared ||
        texts_contain(&connection->welcome.builds, toolchain->build.text))
        return connection;
    client->shuns_system = true;
    connections_free(connection);
    error->status = STATUS_NOT_FOUND;
    return NULL;
}

static struct connection *route_open(kcache_client *client, enum route route, uint64_t deadline,
                                     struct error *error)
{
    const struct settings *settings = &client->settings;
    struct hello hello = {PROTOCOL_VERSION, settings->seeds, client->site, settings->shared};
    if (route == ROUTE_PRIVATE)
        return connection_open(client, reach_private(client, "--private", error), &hello, deadline,
                               error);

    struct connection *connection = system_open(client, &hello, deadline, error);
    if (connection || (settings->shared && !*settings->socket) || error->status == STATUS_MEMORY ||
        error->status == STATUS_CANCELLED)
        return connection;
    if (client->has_own_mounts)
        hello = (struct hello){PROTOCOL_VERSION, .shared = settings->shared};
    struct arena arena = {0};
    connection =
        connection_open(client, reach_own(client, &arena, route == ROUTE_SHARED, deadline, error),
                        &hello, deadline, error);
    arena_release(&arena);
    if (!connection && error->status == STATUS_HUNG)
        client->hung_until = clock_microseconds() + HUNG_MICROSECONDS;
    return connection;
}

struct connection *connection_to_bundle(kcache_client *client, const char *path, bool is_new,
                                        struct error *error)
{
    struct arena arena = {0};
    const char *flag = arena_format(&arena, "--%s-bundle=%s", is_new ? "write" : "read",
                                    path_absolute(&arena, path));
    struct connection *connection = connection_open(client, reach_private(client, flag, error),
                                                    &(struct hello){PROTOCOL_VERSION}, 0, error);
    arena_release(&arena);
    return connection;
}

/* Connections inherited through fork are the parent's. Closing our copies leaves it undisturbed. */
static struct connection *idle_take(kcache_client *client, bool is_private)
{
    pid_t pid = getpid();
    struct connection *inherited = NULL;
    clients_lock();
    if (client->idle && client->idle->pid != pid) {
        inherited = client->idle;
        client->idle = NULL;
    }
    struct connection **place = &client->idle;
    while (*place && !*(*place)->socket != is_private)
        place = &(*place)->next;
    struct connection *connection = *place;
    if (connection) {
        *place = connection->next;
        connection->next = NULL;
    }
    clients_unlock();
    connections_free(inherited);
    if (!connection || descriptor_is_ours(connection))
        return connection;
    connections_free(connection);
    return idle_take(client, is_private);
}

static void remarks_log(kcache_client *client, const struct connection *connection)
{
    if (!*client->settings.log || !*connection->socket ||
        atomic_exchange(&client->has_remarked, true))
        return;
    struct arena arena = {0};
    struct texts remarks =
        settings_remarks(&client->settings, &arena, &connection->welcome.settings);
    LIST_EACH (remark, &remarks)
        client_log(client, arena_format(&arena, "note: %s", *remark));
    arena_release(&arena);
}

struct connection *connection_take(kcache_client *client, enum route route, uint64_t deadline,
                                   struct error *error)
{
    if (route != ROUTE_PRIVATE && client->hung_until && clock_microseconds() < client->hung_until) {
        error_set(error, STATUS_HUNG, "kcached was found hung a moment ago; `kcache stop` ends it");
        return NULL;
    }
    struct connection *connection = idle_take(client, route == ROUTE_PRIVATE);
    for (int attempt = 0; !connection && attempt < MOST_ATTEMPTS; attempt++) {
        connection = route_open(client, route, deadline, error);
        bool may_replace =
            route == ROUTE_SHARED && !*client->settings.socket && attempt < MOST_ATTEMPTS / 2;
        if (connection && route != ROUTE_PRIVATE &&
            !handover_settle(connection, may_replace, deadline)) {
            connections_free(connection);
            connection = NULL;
            error_set(error, STATUS_DAEMON, "kcached went away as it was reached");
        }
        if (connection)
            remarks_log(client, connection);
        else if (error->status != STATUS_DAEMON)
            break;
    }
    return connection;
}

void connection_return(struct connection *connection)
{
    kcache_client *client = connection->client;
    connection->reused = true;
    clients_lock();
    connection->next = client->idle;
    client->idle = connection;
    clients_unlock();
}

bool connection_call(kcache_client *client, enum route route, enum message_type type,
                     const void *request, struct arena *arena, enum message_type expected,
                     void *reply, struct error *error)
{
    for (int attempt = 0; attempt < MOST_ATTEMPTS;) {
        struct connection *connection = connection_take(client, route, 0, error);
        if (!connection)
            return false;
        if (connection_ask(connection, type, request, arena, expected, reply, error)) {
            connection_return(connection);
            return true;
        }
        attempt += !connection->reused;
        connections_free(connection);
        if (error->status != STATUS_DAEMON)
            break;
    }
    return false;
}
