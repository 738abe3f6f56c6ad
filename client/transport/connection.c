#include "client/transport/connection.h"

#include "client/transport/lock.h"
#include "lib/base/memory.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static struct connection *open_connections;

static bool descriptor_is_ours(const struct connection *connection)
{
    struct stat status;
    return kept_file_is_ours(&connection->descriptor, &status);
}

/* Runs in the child of a fork. The child's copy would keep a lease alive after its holder died. */
static void idle_close(void)
{
    for (struct connection *each = open_connections; each; each = each->next_open)
        if (each->is_idle && descriptor_is_ours(each))
            close(each->channel.fd);
}

static void fork_guard(void)
{
    pthread_atfork(NULL, NULL, idle_close);
}

struct connection *connection_new(kcache_client *client, int fd, const char *socket,
                                  struct error *error)
{
    struct connection *connection = memory_new(sizeof *connection);
    if (!connection) {
        error_set(error, STATUS_MEMORY, "out of memory");
        close(fd);
        return NULL;
    }
    struct stat status = {0};
    fstat(fd, &status);
    *connection = (struct connection){
        .client = client, .pid = getpid(), .descriptor = kept_file_of(fd, &status)};
    connection->socket = arena_text(&connection->arena, socket);
    channel_init(&connection->channel, fd);

    static pthread_once_t guarded = PTHREAD_ONCE_INIT;
    pthread_once(&guarded, fork_guard);
    global_lock();
    connection->next_open = open_connections;
    open_connections = connection;
    global_unlock();
    return connection;
}

void connections_free(struct connection *first)
{
    while (first) {
        struct connection *next = first->next;
        global_lock();
        struct connection **place = &open_connections;
        while (*place != first)
            place = &(*place)->next_open;
        *place = first->next_open;
        global_unlock();
        if (!descriptor_is_ours(first))
            first->channel.fd = -1;
        channel_release(&first->channel);
        arena_release(&first->arena);
        free(first);
        first = next;
    }
}

/* Connections inherited through fork belong to the parent. Closing the child's copies does not
 * disturb the parent. */
struct connection *idle_take(struct connection **idle, bool is_private)
{
    pid_t pid = getpid();
    struct connection *inherited = NULL;
    global_lock();
    if (*idle && (*idle)->pid != pid) {
        inherited = *idle;
        *idle = NULL;
    }
    struct connection **place = idle;
    while (*place && !*(*place)->socket != is_private)
        place = &(*place)->next;
    struct connection *connection = *place;
    if (connection) {
        *place = connection->next;
        connection->next = NULL;
        connection->is_idle = false;
    }
    global_unlock();
    connections_free(inherited);
    if (!connection || descriptor_is_ours(connection))
        return connection;
    connections_free(connection);
    return idle_take(idle, is_private);
}

void idle_put(struct connection **idle, struct connection *connection)
{
    connection->reused = true;
    global_lock();
    connection->is_idle = true;
    connection->next = *idle;
    *idle = connection;
    global_unlock();
}
