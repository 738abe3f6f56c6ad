/* A session is one client's connection to the daemon. It identifies the client's user, answers the
 * HELLO, and handles the requests that concern the daemon itself. Every other frame goes to the
 * cache. Sessions run on the event loop, and each session frees itself. */
#pragma once

#include "daemon/server/server.h"

void session_accept(struct server *server);
void session_open_fd(struct server *server, int fd);

void sessions_close(struct server *server);

/* Whether any client is waiting for a reply. */
bool sessions_are_busy(const struct server *server);

/* The handlers for struct cache_options. */
void session_on_stop(struct peer_request *request);
void session_on_retire(struct peer_request *request);
void session_on_reload(struct peer_request *request);
