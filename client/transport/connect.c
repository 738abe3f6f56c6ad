#include "client/transport/connect.h"

#include "client/transport/spawn.h"
#include "lib/base/clock.h"
#include "lib/base/process.h"
#include "lib/base/socket.h"

#include <errno.h>
#include <unistd.h>

/* A start may take this many daemon timeouts. The new daemon may have to wait for the previous
 * daemon to exit, and then recover the store's write-ahead log. */
#define START_TIMEOUTS 3

bool reply_decode(struct arena *arena, const struct frame *frame, enum message_type expected,
                  void *reply, struct error *error)
{
    struct failure failure;
    if (frame->type == MESSAGE_FAILURE)
        return frame_decode_copy(arena, frame, &failure, error) && failure_raise(&failure, error);
    if (frame->type != expected)
        return FAIL(error, STATUS_DAEMON, "kcached sent message %u out of turn", frame->type);
    return frame_decode_copy(arena, frame, reply, error);
}

bool startup_await(struct channel *channel, const struct wait_limit *wait, const char *program,
                   struct arena *arena, enum message_type expected, void *reply,
                   struct error *error)
{
    struct frame frame;
    enum channel_wait result;
    while ((result = channel_receive(channel, wait_milliseconds(wait), &frame, error)) ==
           CHANNEL_QUIET)
        if (!wait_may_continue(wait, program, error))
            return false;
    return result == CHANNEL_FRAME && reply_decode(arena, &frame, expected, reply, error);
}

/* The daemon outlives the application, so its environment holds only the daemon's own settings. */
static char *const *environment_make(const struct settings *settings, struct arena *arena)
{
    struct texts variables = {0};
    LIST_PUSH(arena, &variables, arena_format(arena, "KCACHE_DIR=%s", settings->folder));
    LIST_PUSH(arena, &variables, arena_format(arena, MIRROR_VARIABLE "=%s", settings->mirror));
    LIST_PUSH(arena, &variables, arena_format(arena, "KCACHE_CONFIG=%s", settings->file));
    for (enum setting_name name = 0; name < SETTING_TOTAL; name++)
        if ((setting_table[name].traits & TRAIT_DAEMON) &&
            settings->values[name].origin > ORIGIN_FILE)
            LIST_PUSH(arena, &variables,
                      arena_format(arena, "%s=%s", setting_table[name].variable,
                                   settings->values[name].text));
    return environment_finish(arena, variables);
}

struct daemon_socket connect_private(const kcache_client *client, const char *flag,
                                     struct error *error)
{
    struct arena arena = {0};
    struct daemon_socket endpoint = {-1, ""};
    const char *program =
        *client->daemon ? client->daemon : installed_program_find(&arena, "kcached");
    char *const *environment = environment_make(&client->settings, &arena);
    if (arena.failed)
        error_set(error, STATUS_MEMORY, "out of memory");
    else if (!program)
        error_set(error, STATUS_DAEMON,
                  "cannot find kcached: put it on PATH, or name it in the client's options");
    else
        endpoint.fd = spawn_detached(program, flag, environment, error);
    arena_release(&arena);
    return endpoint;
}

static uint64_t deadline_sooner(const kcache_client *client, uint64_t deadline, unsigned timeouts)
{
    uint64_t own = deadline_after(client->settings.daemon_milliseconds * timeouts);
    return deadline && deadline < own ? deadline : own;
}

/* Many clients may start a daemon at once. The new daemons decide among themselves which of them
 * stays. */
static bool daemon_start(const kcache_client *client, struct arena *arena, uint64_t deadline,
                         struct error *error)
{
    struct channel channel;
    channel_init(&channel, connect_private(client, "--on-demand", error).fd);
    struct wait_limit wait =
        client_wait_limit(client, deadline_sooner(client, deadline, START_TIMEOUTS));
    bool started = channel.fd >= 0 && startup_await(&channel, &wait, "kcached to start", arena,
                                                    MESSAGE_DONE, &(struct nothing){0}, error);
    channel_release(&channel);
    if (!started && error->status == STATUS_TIMEOUT && milliseconds_until(deadline))
        error_set(error, STATUS_HUNG, "kcached did not start in time");
    return started;
}

/* Retries while the socket's backlog is full, which is the only refusal that clears by itself. */
static int socket_connect(const kcache_client *client, const char *path, uint64_t deadline)
{
    int fd;
    deadline = deadline_sooner(client, deadline, 1);
    while ((fd = socket_connect_to(path)) < 0 && errno == EAGAIN && milliseconds_until(deadline))
        usleep(1000);
    return fd;
}

/* Checks the user behind the socket, because the daemon chooses the code that runs and is sent the
 * user's files. */
static struct daemon_socket peer_check(const kcache_client *client, int fd, const char *path,
                                       struct error *error)
{
    uid_t uid = (uid_t)-1;
    uid_t trusted;
    pid_t pid;
    const char *name = client->settings.daemon_user;
    if (socket_peer(fd, &uid, &pid) &&
        (uid == geteuid() || uid == 0 || (*name && user_find(name, &trusted) && uid == trusted)))
        return (struct daemon_socket){fd, path};
    close(fd);
    error_set(error, STATUS_IO,
              "%s belongs to another user, uid %u; set KCACHE_DIR to a folder of your own, or "
              "KCACHE_DAEMON_USER to trust them",
              path, uid);
    return (struct daemon_socket){-1};
}

bool own_daemon_is_wanted(const kcache_client *client)
{
    const struct settings *settings = &client->settings;
    return settings->values[SETTING_DIR].origin || settings->seeds.count ||
           settings->values[SETTING_REMOTE].origin || client->skips_system;
}

struct daemon_socket connect_system(const kcache_client *client, struct error *error)
{
    const struct settings *settings = &client->settings;
    bool needed = settings->shared && !*settings->socket;
    int fd = *settings->socket || (own_daemon_is_wanted(client) && !needed)
                 ? -1
                 : socket_connect_to(settings->system_socket);
    if (fd >= 0)
        return peer_check(client, fd, settings->system_socket, error);
    error->status = STATUS_NOT_FOUND;
    if (needed)
        error_set(error, STATUS_INVALID, "there is no system daemon at %s to share with",
                  settings->system_socket);
    return (struct daemon_socket){-1};
}

struct daemon_socket connect_own(const kcache_client *client, struct arena *arena, bool may_start,
                                 uint64_t deadline, struct error *error)
{
    bool named = *client->settings.socket;
    const char *path = settings_socket(&client->settings, arena);
    if (arena->failed) {
        error_set(error, STATUS_MEMORY, "out of memory");
        return (struct daemon_socket){-1};
    }
    int fd = socket_connect(client, path, deadline);
    if (fd < 0 && errno != EAGAIN && may_start && !named) {
        if (!daemon_start(client, arena, deadline, error))
            return (struct daemon_socket){-1};
        fd = socket_connect(client, path, deadline);
    }
    if (fd >= 0)
        return peer_check(client, fd, path, error);

    bool no_listener = errno == ENOENT || errno == ECONNREFUSED || errno == ENOTDIR;
    error_set(error,
              errno == EAGAIN             ? STATUS_HUNG
              : no_listener && !may_start ? STATUS_NOT_FOUND
                                          : STATUS_DAEMON,
              "cannot reach kcached at %s: %s%s", path, error_describe(errno),
              named ? "; start it, or unset KCACHE_SOCKET" : "");
    return (struct daemon_socket){-1};
}
