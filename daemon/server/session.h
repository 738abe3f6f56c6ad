/* A session is one client's connection to the daemon. It identifies the client's user, answers the
 * HELLO, and handles the requests that concern the daemon itself. Every other frame goes to the
 * cache. Sessions run on the event loop, and each session frees itself. */
#pragma once

#include "daemon/cache/cache.h"
#include "daemon/server/config.h"

/* The owner sets the members before `first`, and keeps `config` up to date. */
struct sessions {
    struct cache *cache;
    enum mode mode;
    const struct daemon_config *config;
    size_t max;
    void (*on_stop)(struct sessions *sessions, const char *reason);
    void (*on_reload)(struct sessions *sessions, struct peer_request *request);
    void (*on_last_closed)(struct sessions *sessions);

    struct session *first;
    size_t count;
    uint64_t last_active;
};

void session_accept(struct sessions *sessions, uv_stream_t *listener);
void session_open_fd(struct sessions *sessions, int fd);
void sessions_close(struct sessions *sessions);

/* Whether any client is waiting for a reply, or an upload is under way. */
bool sessions_are_busy(const struct sessions *sessions);

/* The handler for struct cache_options, of STOP, RETIRE and RELOAD. */
void session_on_control(struct peer_request *request);
