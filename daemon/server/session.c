#include "daemon/server/session.h"

#include "daemon/cache/flight.h"
#include "proto/address.h"
#include "proto/memory.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>
#include <utlist.h>

struct session {
    struct server *server;
    struct link link;
    struct peer peer;
    bool greeted;
    struct session *prev, *next;
};

static void peer_send(struct peer *peer, enum message_type type, uint32_t id, const void *message)
{
    struct session *session = CONTAINER_OF(peer, struct session, peer);
    session->server->last_active = uv_now(session->server->loop);
    link_send(&session->link, type, id, message);
}

static void peer_release(struct peer *peer)
{
    free(CONTAINER_OF(peer, struct session, peer));
}

static bool hello_check(struct session *session, const struct frame *frame, struct error *error)
{
    /* A client names the library that a worker loads, so it must be able to do as much itself. */
    if (session->peer.owner != geteuid())
        return FAIL(error, STATUS_DAEMON, "this kcached serves only uid %u", geteuid());
    if (frame->type != MESSAGE_HELLO)
        return FAIL(error, STATUS_INVALID, "a connection starts with HELLO");

    struct arena arena = {0};
    struct hello hello;
    bool decoded = frame_decode(&arena, frame, &hello, error);
    arena_release(&arena);
    return decoded &&
           (hello.version >= 1 || FAIL(error, STATUS_UNSUPPORTED, "protocol versions start at 1"));
}

static void hello_answer(struct session *session, const struct frame *frame)
{
    struct error error;
    session->greeted = hello_check(session, frame, &error);
    if (session->greeted) {
        peer_send(&session->peer, MESSAGE_HELLO, frame->id, &(struct hello){PROTOCOL_VERSION});
        return;
    }
    struct failure failure = failure_of(&error);
    link_send(&session->link, MESSAGE_FAILURE, frame->id, &failure);
    link_part(&session->link);
}

static void status_answer(struct session *session, const struct frame *frame)
{
    struct server *server = session->server;
    struct arena arena = {0};
    struct state state = {
        .pid = (uint64_t)getpid(),
        .release = KCACHE_RELEASE,
        .folder = server->home ? server->home->folder : "",
        .workers = pool_pids(&server->cache->pool, &arena),
        .most_workers = server->cache->pool.most,
    };
    flights_count(server->cache, &state.compiling, &state.waiting);
    link_send(&session->link, MESSAGE_STATE, frame->id, &state);
    arena_release(&arena);
}

/* The reply is the end of the connection. A copy of its descriptor is left open for good, so that
 * the client sees that only when this process is gone and its store is closed. */
static void stop_answer(struct session *session)
{
    int fd;
    if (uv_fileno((uv_handle_t *)&session->link.pipe, &fd) == 0)
        fcntl(fd, F_DUPFD_CLOEXEC, 0);
    server_stop(session->server, "a client asked");
}

static void on_frame(struct link *link, const struct frame *frame)
{
    struct session *session = CONTAINER_OF(link, struct session, link);
    if (frame->type == MESSAGE_LOOKUP || frame->type == MESSAGE_HELLO)
        server_linger(session->server);
    if (!session->greeted)
        hello_answer(session, frame);
    else if (frame->type == MESSAGE_STATUS)
        status_answer(session, frame);
    else if (frame->type == MESSAGE_STOP)
        stop_answer(session);
    else
        cache_receive(session->server->cache, &session->peer, frame);
}

static void on_closed(struct link *link)
{
    struct session *session = CONTAINER_OF(link, struct session, link);
    struct server *server = session->server;
    DL_DELETE(server->sessions, session);
    cache_leave(server->cache, &session->peer);
    server_notice_departure(server);
}

static struct session *session_new(struct server *server)
{
    struct session *session = memory_new(sizeof *session);
    session->server = server;
    session->link = (struct link){.on_frame = on_frame, .on_closed = on_closed};
    session->peer = (struct peer){.send = peer_send, .release = peer_release};
    link_init(&session->link, server->loop);
    DL_APPEND(server->sessions, session);
    return session;
}

static void session_start(struct session *session, bool connected)
{
    int fd;
    pid_t pid;
    if (connected && uv_fileno((uv_handle_t *)&session->link.pipe, &fd) == 0 &&
        address_peer(fd, &session->peer.owner, &pid))
        link_start(&session->link);
    else
        link_close(&session->link);
}

void session_accept(struct server *server)
{
    struct session *session = session_new(server);
    uv_stream_t *listener = (uv_stream_t *)&server->listener;
    session_start(session, uv_accept(listener, link_stream(&session->link)) == 0);
}

void session_adopt(struct server *server, int fd)
{
    struct session *session = session_new(server);
    session_start(session, uv_pipe_open(&session->link.pipe, fd) == 0);
}

void sessions_close(struct server *server)
{
    struct session *session;
    DL_FOREACH (server->sessions, session)
        link_close(&session->link);
}

bool sessions_are_busy(const struct server *server)
{
    const struct session *session;
    DL_FOREACH (server->sessions, session)
        if (session->peer.calls)
            return true;
    return false;
}
