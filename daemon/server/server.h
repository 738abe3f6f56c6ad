/* The server: accepts connections, and decides when the daemon ends. All on the loop.
 *
 * It stops on SIGTERM or SIGINT, when a client asks, and when its folder or socket is deleted. One
 * started on demand also stops when long idle, and a private one when its client leaves. While
 * uploads are pending it first goes on serving, for a bounded time. Stopping removes the socket, so
 * that the next client starts a successor; clients that are cut off mid-request do the same, and
 * send it again. */
#pragma once

#include "daemon/cache/dispatch.h"
#include "daemon/server/adoption.h"
#include "daemon/server/config.h"
#include "daemon/server/lockfile.h"
#include "daemon/server/systemd.h"

struct server {
    uv_loop_t *loop;
    enum mode mode;
    struct pairs flags; /* Settings from the command line. */
    struct daemon_config *config;
    struct systemd systemd;
    struct lockfile lockfile; /* Unless it is private. */
    struct cache cache;

    uv_pipe_t listener;
    uv_signal_t signals[3];
    uv_timer_t idle, drain, watchdog, adoption_watch;
    struct adoption adoption;
    uv_idle_t spin;
    uv_fs_event_t watch;
    uv_fs_poll_t poll; /* Where no watch is to be had. */

    struct session *sessions;
    size_t session_count, max_sessions;
    uint64_t last_active;
    uint64_t spin_end;
    const char *reason; /* Why it is to stop, once it is. */
    bool stopping;
};

/* The caller sets the members up to the cache, and starts that. `fd` is the listening socket, or
 * for a private daemon the connection to its one client. */
bool server_start(struct server *server, int fd, struct error *error);
/* Whether a request or an upload is under way. */
bool server_is_busy(const struct server *server);

void server_stop(struct server *server, const char *reason);

/* Reads the settings again, and then answers the call, if there is one. */
void server_reload(struct server *server, struct peer_request *request);

/* Keeps the loop awake for a moment. Lookups come in runs, with a load between each and the next,
 * and waking a sleeping process costs several times what a hit does. */
void server_spin(struct server *server);

/* For a session that has closed, and left the list. */
void server_notice_departure(struct server *server);
