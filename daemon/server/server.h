/* The server: accepts connections, and decides when the daemon ends. All on the loop.
 *
 * It stops on SIGTERM or SIGINT, when a client asks, and when its folder or socket is deleted. One
 * started on demand also stops when long idle, and a private one when its client leaves. Stopping
 * removes the socket first, so that the next client starts a successor; clients that are cut off
 * mid-request do the same, and send it again. */
#pragma once

#include "daemon/cache/cache.h"
#include "daemon/server/home.h"

struct server {
    uv_loop_t *loop;
    struct cache *cache;
    struct home *home;          /* NULL for a private daemon. */
    uint64_t idle_milliseconds; /* 0: never stop for that. */

    uv_pipe_t listener;
    uv_signal_t signals[2];
    uv_timer_t idle;
    uv_idle_t linger;
    uv_fs_event_t watch;
    uv_fs_poll_t poll; /* Where no watch is to be had. */

    struct session *sessions;
    uint64_t last_active;
    uint64_t linger_end;
    bool stopping;
};

/* The caller sets the first four members. `fd` is the listening socket, or for a private daemon
 * the connection to its one client. */
bool server_start(struct server *server, int fd, struct error *error);
void server_stop(struct server *server, const char *reason);

/* Keeps the loop awake for a moment. Lookups come in runs, with a load between each and the next,
 * and waking a sleeping process costs several times what a hit does. */
void server_linger(struct server *server);

/* For a session that has closed, and left the list. */
void server_notice_departure(struct server *server);
