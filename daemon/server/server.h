/* The server accepts connections from clients, and decides when the daemon stops. Call these
 * functions on the event loop.
 *
 * The server stops on SIGTERM or SIGINT, when a client asks, and when its folder or socket is
 * deleted. A daemon that was started on demand also stops after a long idle time. A private daemon
 * stops when its client leaves. If uploads are pending, the server first goes on serving for a
 * bounded time.
 *
 * Stopping removes the socket, so that the next client starts a new daemon. A client that is cut
 * off in mid-request also starts a new daemon, and sends its request again. */
#pragma once

#include "daemon/cache/dispatch.h"
#include "daemon/server/adoption.h"
#include "daemon/server/config.h"
#include "daemon/server/lockfile.h"
#include "daemon/server/session.h"
#include "daemon/server/systemd.h"

struct server {
    uv_loop_t *loop;
    enum mode mode;
    struct pairs flags; /* Settings from the command line. */
    struct daemon_config *config;
    struct systemd systemd;
    struct lockfile lockfile; /* Unused in a private daemon. */
    struct cache cache;

    uv_pipe_t listener;
    uv_signal_t signals[3];
    uv_timer_t idle, drain, watchdog, adoption_watch;
    struct adoption adoption;
    int watch_fd;
    uv_poll_t watch;
    uv_fs_poll_t poll; /* Used if the folder cannot be watched for events. */

    struct sessions sessions;
    const char *reason; /* Why the server is stopping, or NULL until a stop is requested. */
    bool stopping;
};

/* The caller sets the members before `cache`, and starts the cache. `fd` is the listening socket.
 * For a private daemon, `fd` is the connection to its one client. */
bool server_start(struct server *server, int fd, struct error *error);
