#include "client/transport/route.h"

#include "client/transport/connect.h"
#include "client/transport/inherited_limits.h"
#include "client/transport/other_release.h"
#include "lib/base/clock.h"
#include "lib/config/key_files.h"

#include <stdatomic.h>
#include <stdlib.h>

/* A daemon may be exiting just as the client connects, and so may the next daemon. */
#define MAX_ATTEMPTS 4

static struct run_identity run_identity_read(void)
{
    struct run_identity run = {0};
    struct hash_text command = {0};
    const char *text = secure_getenv(RUN_VARIABLE);
    const size_t digits = sizeof command.text - 1;
    if (text && strlen(text) == 2 * digits) {
        memcpy(command.text, text, digits);
        hash_parse(command.text, 0, &run.command);
        hash_parse(text + digits, 0, &run.own);
    }
    return run;
}

static struct connection *connection_open(kcache_client *client, struct daemon_socket endpoint,
                                          struct hello *hello, uint64_t deadline,
                                          struct error *error)
{
    struct connection *connection =
        endpoint.fd < 0 ? NULL : connection_new(client, endpoint.fd, endpoint.socket, error);
    if (!connection)
        return NULL;

    struct key_file keys;
    bool has_keys =
        trusted_keys_file_read(&connection->arena, client->settings.trusted_keys, &keys, error);
    hello->run = run_identity_read();
    hello->trusted_keys = keys.text;
    hello->keys_stamp = connection->keys_stamp = keys.stamp;
    if (has_keys)
        channel_send(&connection->channel, MESSAGE_HELLO, 0, hello);
    if (has_keys && connection_await(connection, deadline, &connection->arena, MESSAGE_WELCOME,
                                     &connection->welcome, error))
        return connection;
    connections_free(connection);
    return NULL;
}

struct connection *connection_to_system(kcache_client *client, uint64_t deadline,
                                        struct error *error)
{
    struct hello hello = {KCACHE_RELEASE_NUMBER, .shared = client->settings.shared};
    return connection_open(client, connect_system(client, error), &hello, deadline, error);
}

/* The system daemon is used only if it is of this release, and can compile as this client would. */
static struct connection *system_open(kcache_client *client, uint64_t deadline, struct error *error)
{
    struct connection *connection = connection_to_system(client, deadline, error);
    if (!connection) {
        client->skips_system |= error->status == STATUS_HUNG;
        client->hung_until = 0;
        return NULL;
    }
    client->lacks_system = false;
    const struct toolchain *toolchain = client_toolchain(client, error);
    if (client->settings.shared ||
        (release_is_ours(connection) &&
         (!toolchain || texts_contain(&connection->welcome.builds, toolchain->build.text))))
        return connection;
    client->skips_system = true;
    connections_free(connection);
    error->status = STATUS_NOT_FOUND;
    return NULL;
}

static struct connection *route_open(kcache_client *client, enum route route, uint64_t deadline,
                                     struct error *error)
{
    const struct settings *settings = &client->settings;
    struct hello hello = {KCACHE_RELEASE_NUMBER, settings->seeds, client->remote, settings->shared};
    if (route == ROUTE_PRIVATE)
        return connection_open(client, connect_private(client, "--private", error), &hello,
                               deadline, error);

    struct connection *connection = system_open(client, deadline, error);
    if (connection || (settings->shared && !*settings->socket) || error->status == STATUS_MEMORY ||
        error->status == STATUS_CANCELLED || error->status == STATUS_INVALID)
        return connection;
    if (client->has_own_mounts)
        hello = (struct hello){KCACHE_RELEASE_NUMBER, .shared = settings->shared};
    struct arena arena = {0};
    connection =
        connection_open(client, connect_own(client, &arena, route == ROUTE_SHARED, deadline, error),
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
    struct connection *connection = connection_open(
        client, connect_private(client, flag, error),
        &(struct hello){KCACHE_RELEASE_NUMBER,
                        .signing_key = is_new ? client->settings.signing_key : NULL},
        0, error);
    arena_release(&arena);
    if (!connection || release_is_ours(connection))
        return connection;
    other_release_handle(connection, false, 0, error);
    connections_free(connection);
    return NULL;
}

/* Returns false if the connection is of no use. With STATUS_DAEMON, another attempt may succeed. */
static bool connection_check(struct connection *connection, enum route route, int attempt,
                             uint64_t deadline, struct error *error)
{
    const struct settings *settings = &connection->client->settings;
    bool may_replace = route == ROUTE_SHARED && !*settings->socket && attempt < MAX_ATTEMPTS / 2;
    if (release_is_ours(connection))
        return route == ROUTE_PRIVATE ||
               inherited_limits_check(connection, may_replace, deadline) ||
               FAIL(error, STATUS_DAEMON, "kcached went away as it was reached");
    if (route != ROUTE_RUNNING)
        other_release_handle(connection, may_replace && !settings->shared, deadline, error);
    return route == ROUTE_RUNNING;
}

static void warnings_log(kcache_client *client, const struct connection *connection)
{
    if (!*client->settings.log || !*connection->socket ||
        atomic_exchange(&client->has_warned, true))
        return;
    struct arena arena = {0};
    struct texts warnings =
        settings_warnings(&client->settings, &arena, &connection->welcome.settings);
    LIST_EACH (warning, &warnings)
        log_note(&client->settings, "%s", *warning);
    arena_release(&arena);
}

struct connection *connection_take(kcache_client *client, enum route route, uint64_t deadline,
                                   struct error *error)
{
    if (route != ROUTE_PRIVATE && client->hung_until && clock_microseconds() < client->hung_until) {
        error_set(error, STATUS_HUNG, "kcached was found hung a moment ago; `kcache stop` ends it");
        return NULL;
    }
    struct connection *connection = idle_take(&client->idle, route == ROUTE_PRIVATE);
    if (connection && (!release_is_ours(connection) ||
                       connection->keys_stamp != key_file_stamp(client->settings.trusted_keys))) {
        connections_free(connection);
        connection = NULL;
    }
    for (int attempt = 0; !connection && attempt < MAX_ATTEMPTS; attempt++) {
        connection = route_open(client, route, deadline, error);
        if (connection && !connection_check(connection, route, attempt, deadline, error)) {
            connections_free(connection);
            connection = NULL;
        }
        if (connection)
            warnings_log(client, connection);
        else if (error->status != STATUS_DAEMON)
            break;
    }
    return connection;
}

void connection_return(struct connection *connection)
{
    idle_put(&connection->client->idle, connection);
}

/* The handover gets a connection of its own, because closing any other could end a lease. */
void route_note_requests(kcache_client *client, size_t count)
{
    if (!handover_is_due(&client->handed, count))
        return;
    struct error ignored;
    struct connection *connection =
        route_open(client, ROUTE_RUNNING, deadline_after(HANDOVER_MILLISECONDS), &ignored);
    if (connection && release_is_ours(connection))
        handover_ask(&client->handed, &connection->channel);
    connections_free(connection);
}

bool connection_call(kcache_client *client, enum route route, enum message_type type,
                     const void *request, struct arena *arena, enum message_type expected,
                     void *reply, struct error *error)
{
    for (int attempt = 0; attempt < MAX_ATTEMPTS;) {
        struct connection *connection = connection_take(client, route, 0, error);
        if (!connection)
            return false;
        if (connection_request(connection, type, request, arena, expected, reply, error)) {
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
