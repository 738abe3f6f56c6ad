/* kcache stop: ends the daemon, by force if it is hung. */
#include "cli/output/print.h"
#include "lib/base/file.h"
#include "lib/base/socket.h"

#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#define STOP_MILLISECONDS 60000

/* Kills the process at the other end of the socket, but only if it is this user's kcached. If
 * systemd created the socket, the peer is systemd itself, which must not be killed. */
static bool hung_daemon_kill(struct command *command, struct error *error)
{
    struct arena *arena = &command->arena;
    int fd = socket_connect_to(settings_socket(&command->client->settings, arena));
    uid_t uid;
    pid_t pid;
    struct loaded_file name;
    struct error ignored;
    bool killed = fd >= 0 && socket_peer(fd, &uid, &pid) && pid > 0 && uid == geteuid() &&
                  file_load(arena, arena_format(arena, "/proc/%d/comm", (int)pid), PATH_MAX, NULL,
                            &name, &ignored) &&
                  bytes_equal(name.content, bytes_of_text("kcached\n")) &&
                  kill(pid, SIGKILL) == 0 &&
                  poll(&(struct pollfd){fd, POLLIN, 0}, 1, STOP_MILLISECONDS) > 0;
    if (fd >= 0)
        close(fd);
    if (killed)
        output_warning("the daemon was hung, and has been killed");
    return killed || FAIL(error, STATUS_DAEMON,
                          "the daemon is hung, and cannot be killed from here: kill or restart it "
                          "where it was started");
}

int stop_run(struct command *command)
{
    struct error error = {0};
    struct connection *connection = connection_take(command->client, ROUTE_RUNNING, 0, &error);
    bool running = connection || error.status == STATUS_HUNG;
    if (connection) {
        /* The only reply is that the connection closes, when the daemon's process exits. */
        connection_request(connection, MESSAGE_STOP, NULL, &command->arena, MESSAGE_DONE,
                           &(struct nothing){0}, &error);
        connections_free(connection);
    }
    if (error.status == STATUS_HUNG ? !hung_daemon_kill(command, &error)
                                    : error.status != (running ? STATUS_DAEMON : STATUS_NOT_FOUND))
        return output_error(&error);

    if (command->json)
        output_json(json_pack("{sb}", "stopped", running));
    else
        puts(running ? "stopped the daemon" : "no daemon was running");
    return EXIT_OK;
}
