#include "client/transport/connection.h"

#include "client/transport/program.h"
#include "proto/address.h"
#include "proto/clock.h"
#include "proto/memory.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define START_MILLISECONDS 30000
#define HELLO_MILLISECONDS 10000

/* A daemon may be on its way out just as it is reached, and its successor too. */
#define MOST_ATTEMPTS 4

void connections_free(struct connection *first)
{
    while (first) {
        struct connection *next = first->next;
        channel_release(&first->channel);
        free(first);
        first = next;
    }
}

bool reply_await(struct channel *channel, int milliseconds, struct arena *arena,
                 enum message_type expected, void *reply, struct error *error)
{
    uint64_t deadline = clock_microseconds() + (uint64_t)milliseconds * MILLISECOND;
    struct frame frame;
    enum channel_wait wait;
    while ((wait = channel_receive(channel, milliseconds, &frame, error)) == CHANNEL_QUIET)
        if (milliseconds >= 0 && clock_microseconds() >= deadline)
            return FAIL(error, STATUS_TIMEOUT, "kcached gave no answer in %d s",
                        milliseconds / 1000);
    if (wait == CHANNEL_LOST)
        return false;

    struct failure failure;
    if (frame.type == MESSAGE_FAILURE)
        return frame_decode_copy(arena, &frame, &failure, error) && failure_raise(&failure, error);
    if (frame.type != expected)
        return FAIL(error, STATUS_DAEMON, "kcached sent message %u out of turn", frame.type);
    return frame_decode_copy(arena, &frame, reply, error);
}

/* The daemon outlives the application, so it gets only the variables that it has a use for. */
static char *const *environment_make(const kcache_client *client, struct arena *arena)
{
    struct texts variables = {0};
    LIST_PUSH(arena, &variables, arena_format(arena, "KCACHE_DIR=%s", client->settings.folder));
    for (char **each = environ; each && *each; each++) {
        bool setting = text_after(*each, "KCACHE_") && !text_after(*each, "KCACHE_DIR=") &&
                       !text_after(*each, "KCACHE_SOCKET=");
        bool sanitizer = memmem(*each, strcspn(*each, "="), "SAN_OPTIONS", 11);
        if (setting || sanitizer || text_after(*each, "LD_LIBRARY_PATH="))
            LIST_PUSH(arena, &variables, *each);
    }
    LIST_PUSH(arena, &variables, NULL);
    return (char *const *)variables.items;
}

static int daemon_spawn(const kcache_client *client, struct arena *arena, const char *flag,
                        struct error *error)
{
    const char *program = *client->daemon ? client->daemon : program_find(arena, "kcached");
    char *const *environment = environment_make(client, arena);
    if (arena->failed)
        error_set(error, STATUS_MEMORY, "out of memory");
    else if (!program)
        error_set(error, STATUS_DAEMON,
                  "cannot find kcached: put it on PATH, or name it in the client's options");
    else
        return program_start(program, flag, environment, error);
    return -1;
}

/* Any number of clients may do this at once: the daemons settle it between them. */
static bool daemon_start(const kcache_client *client, struct arena *arena, struct error *error)
{
    struct channel channel;
    struct nothing ready;
    channel_init(&channel, daemon_spawn(client, arena, "--on-demand", error));
    bool started = channel.fd >= 0 &&
                   reply_await(&channel, START_MILLISECONDS, arena, MESSAGE_DONE, &ready, error);
    channel_release(&channel);
    return started;
}

/* A full backlog is the one refusal that passes by itself. */
static int socket_connect(const char *path)
{
    uint64_t deadline = clock_microseconds() + HELLO_MILLISECONDS * MILLISECOND;
    int fd;
    while ((fd = address_connect(path)) < 0 && errno == EAGAIN && clock_microseconds() < deadline)
        usleep(1000);
    return fd;
}

static int shared_reach(const kcache_client *client, enum route route, struct arena *arena,
                        struct error *error)
{
    const char *path = settings_socket(&client->settings, arena);
    int fd = socket_connect(path);
    if (fd < 0 && route == ROUTE_SHARED && !*client->settings.socket) {
        if (!daemon_start(client, arena, error))
            return -1;
        fd = socket_connect(path);
    }
    if (fd < 0) {
        bool nobody = errno == ENOENT || errno == ECONNREFUSED || errno == ENOTDIR;
        error_set(error, nobody && route == ROUTE_RUNNING ? STATUS_NOT_FOUND : STATUS_DAEMON,
                  "cannot reach kcached at %s: %s%s", path, error_describe(errno),
                  *client->settings.socket ? "; start it, or unset KCACHE_SOCKET" : "");
        return -1;
    }

    /* Whoever is behind the socket chooses the code that runs, and is sent the user's files. */
    uid_t uid;
    pid_t pid;
    if (address_peer(fd, &uid, &pid) && (uid == geteuid() || uid == 0))
        return fd;
    close(fd);
    error_set(error, STATUS_IO,
              "%s belongs to another user; set KCACHE_DIR to a folder of your own", path);
    return -1;
}

static bool connection_open(const kcache_client *client, enum route route, struct channel *channel,
                            struct error *error)
{
    struct arena arena = {0};
    struct hello hello = {PROTOCOL_VERSION};
    channel_init(channel, route == ROUTE_PRIVATE ? daemon_spawn(client, &arena, "--private", error)
                                                 : shared_reach(client, route, &arena, error));
    channel_send(channel, MESSAGE_HELLO, 0, &hello);
    bool open = channel->fd >= 0 &&
                reply_await(channel, HELLO_MILLISECONDS, &arena, MESSAGE_HELLO, &hello, error);
    if (!open)
        channel_release(channel);
    arena_release(&arena);
    return open;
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
    while (*place && (*place)->is_private != is_private)
        place = &(*place)->next;
    struct connection *connection = *place;
    if (connection) {
        *place = connection->next;
        connection->next = NULL;
    }
    clients_unlock();
    connections_free(inherited);
    return connection;
}

struct connection *connection_take(kcache_client *client, enum route route, struct error *error)
{
    struct connection *connection = idle_take(client, route == ROUTE_PRIVATE);
    if (connection)
        return connection;
    connection = memory_new(sizeof *connection);
    if (!connection) {
        error_set(error, STATUS_MEMORY, "out of memory");
        return NULL;
    }
    connection->is_private = route == ROUTE_PRIVATE;
    connection->pid = getpid();
    for (int attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
        if (connection_open(client, route, &connection->channel, error))
            return connection;
        if (error->status != STATUS_DAEMON)
            break;
    }
    free(connection);
    return NULL;
}

void connection_return(kcache_client *client, struct connection *connection)
{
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
        struct connection *connection = connection_take(client, route, error);
        if (!connection)
            return false;
        channel_send(&connection->channel, type, 0, request);
        if (reply_await(&connection->channel, -1, arena, expected, reply, error)) {
            connection_return(client, connection);
            return true;
        }
        attempt += !connection->reused;
        connections_free(connection);
        if (error->status != STATUS_DAEMON)
            break;
    }
    return false;
}
