#include "daemon/server/session.h"

#include "daemon/cache/dispatch.h"
#include "daemon/cache/remote/upload.h"
#include "lib/base/linked_list.h"
#include "lib/base/memory.h"
#include "lib/base/socket.h"
#include "lib/config/key_files.h"
#include "proto/limits.h"
#include "signing/keys.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define STALL_MILLISECONDS 30000
#define HELLO_BYTES (128 * KIB)

/* These limits apply to the incomplete frames on all of one user's connections. Small frames are
 * counted separately, so that a few large frames cannot shut them out. */
#define UNCOUNTED_BYTES (4 * KIB)
#define USER_SMALL_BYTES (64 * MIB)
#define USER_LARGE_BYTES (2 * LIMIT_FRAME_BYTES)

struct session {
    struct sessions *all;
    struct stream stream;
    struct peer peer;
    struct arena arena; /* Holds the peer's seeds. */
    uint64_t last_active;
    uint64_t keys_stamp; /* That of the daemon's own trusted keys, when the peer connected. */
    bool greeted, counted, awaits_end;
    struct session *prev, *next;
};

static void peer_send(struct peer *peer, enum message_type type, uint32_t id, const void *message)
{
    struct session *session = CONTAINER_OF(peer, struct session, peer);
    /* Asking for the status does not keep an idle daemon alive. */
    if (type != MESSAGE_DAEMON_STATUS)
        session->all->last_active = session->last_active = uv_now(session->all->cache->state.loop);
    stream_send(&session->stream, type, id, message);
}

static bool peer_hand_over(struct peer *peer, uint32_t id, const int *files)
{
    struct stream *stream = &CONTAINER_OF(peer, struct session, peer)->stream;
    struct buffer frame = {0};
    int fd;
    frame_append_message(&frame, MESSAGE_HANDOVER, id, NULL);
    /* A frame this small is sent whole or not at all. */
    bool is_sent = !stream->busy && !stream->output.size &&
                   uv_fileno((uv_handle_t *)&stream->pipe, &fd) == 0 &&
                   socket_send_files(fd, bytes_of(frame.data, frame.size), files, HANDOVER_FILES);
    buffer_release(&frame);
    return is_sent;
}

static void peer_hold(struct peer *peer, bool held)
{
    stream_hold(&CONTAINER_OF(peer, struct session, peer)->stream, held);
}

static size_t peer_unread(struct peer *peer)
{
    return CONTAINER_OF(peer, struct session, peer)->stream.input.size;
}

static void peer_release(struct peer *peer)
{
    struct session *session = CONTAINER_OF(peer, struct session, peer);
    tier_unref(peer->tier);
    arena_release(&session->arena);
    free(session);
}

static void failure_send(struct session *session, const struct frame *frame,
                         const struct error *error)
{
    struct failure failure = failure_of(error);
    stream_send(&session->stream, MESSAGE_FAILURE, frame->id, &failure);
}

static bool hello_check(const struct session *session, const struct hello *hello,
                        struct error *error)
{
    const struct peer *peer = &session->peer;
    if (!peer->is_self && (hello->seeds.count || *hello->remote.address))
        return FAIL(error, STATUS_IO,
                    "this kcached takes seeds and a remote only from its own user: unset "
                    "KCACHE_SOCKET to use a daemon of your own");
    return !hello->shared || peer->is_admin ||
           daemon_config_trusts(session->all->config, peer->user) ||
           FAIL(error, STATUS_INVALID,
                "uid %u may not change shared entries: the daemon's KCACHE_TRUSTED_USERS says who "
                "may",
                peer->user);
}

/* What comes from outside must be signed by a key that both the client and the daemon trust. */
static bool trust_set(struct session *session, const struct hello *hello, struct error *error)
{
    struct trust *trust = &session->peer.scope.trust;
    struct arena *arena = &session->arena;
    struct key_file own;
    if (!trusted_keys_file_read(arena, session->all->config->trusted_keys, &own, error))
        return false;
    session->keys_stamp = own.stamp;
    return (!hello->keys_stamp ||
            trust_narrow(arena, trust, hello->trusted_keys, "KCACHE_TRUSTED_KEYS", error)) &&
           (!own.stamp ||
            trust_narrow(arena, trust, own.text, "the daemon's KCACHE_TRUSTED_KEYS", error));
}

static void scope_set(struct session *session, const struct hello *hello)
{
    struct sessions *sessions = session->all;
    struct peer *peer = &session->peer;
    bool shared = hello->shared || sessions->cache->options.store.role != STORE_CACHE;
    peer->scope.owner = shared ? OWNER_SHARED : peer->user;
    peer->scope.sees_shared = !shared;
    LIST_EACH (seed, &hello->seeds)
        LIST_PUSH(&session->arena, &peer->scope.seeds, arena_text(&session->arena, *seed));
    LIST_EACH (seed, &sessions->config->cache.seeds)
        if (!texts_contain(&hello->seeds, *seed))
            LIST_PUSH(&session->arena, &peer->scope.seeds, arena_text(&session->arena, *seed));
    peer->scope.named_seeds = hello->seeds.count;
    peer->keys_stamp = hello->keys_stamp;
    peer->may_publish = peer->scope.seeds.count == hello->seeds.count &&
                        (!session->keys_stamp || session->keys_stamp == hello->keys_stamp);
    peer->signing_key = arena_text(&session->arena, hello->signing_key);

    struct remote_config remote = *hello->remote.address ? hello->remote : sessions->config->remote;
    remote.trust = peer->scope.trust;
    peer->tier = tier_ref(&sessions->cache->tiers, &remote);
    peer->run = hello->run;
    uploads_resume(peer);
}

static void hello_answer(struct session *session, const struct frame *frame)
{
    struct sessions *sessions = session->all;
    struct arena arena = {0};
    struct hello hello;
    struct error error;
    if (!session->peer.is_self && sessions->mode != MODE_SYSTEM)
        error_set(&error, STATUS_IO, "this kcached serves only uid %u", geteuid());
    else if (frame->type != MESSAGE_HELLO)
        error_set(&error, STATUS_INVALID, "a connection starts with HELLO");
    else
        session->greeted = frame_decode(&arena, frame, &hello, &error) &&
                           hello_check(session, &hello, &error) &&
                           trust_set(session, &hello, &error);

    if (session->greeted) {
        struct welcome welcome = daemon_config_welcome(sessions->config, &arena);
        scope_set(session, &hello);
        peer_send(&session->peer, MESSAGE_WELCOME, frame->id, &welcome);
    } else {
        failure_send(session, frame, &error);
        stream_finish(&session->stream);
    }
    arena_release(&arena);
}

/* The reply to a stop request is the end of the connection. A duplicate of the connection's
 * descriptor is never closed. So the client sees the end only when this process has exited and its
 * store is closed. */
static void stop_answer(struct session *session, const char *reason)
{
    int fd;
    if (!session->awaits_end && uv_fileno((uv_handle_t *)&session->stream.pipe, &fd) == 0)
        fcntl(fd, F_DUPFD_CLOEXEC, 0);
    session->awaits_end = true;
    session->all->on_stop(session->all, reason);
}

void session_on_control(struct peer_request *request)
{
    struct session *session = CONTAINER_OF(request->peer, struct session, peer);
    struct sessions *sessions = session->all;
    struct frame frame = {request->type, request->id};
    if (frame.type == MESSAGE_RELOAD) {
        sessions->on_reload(sessions, request);
        return;
    }
    request_free(request); /* This request must not make the daemon look busy. */

    struct error error;
    error_set(&error, STATUS_BUSY, "this kcached is in use");
    if (frame.type == MESSAGE_STOP)
        stop_answer(session, "a client asked");
    else if (sessions->mode != MODE_ON_DEMAND || sessions_are_busy(sessions))
        failure_send(session, &frame, &error);
    else
        stop_answer(session, "a client with fewer limits will replace it");
}

static void on_frame(struct stream *stream, const struct frame *frame)
{
    struct session *session = CONTAINER_OF(stream, struct session, stream);
    if (!session->greeted)
        hello_answer(session, frame);
    else if (session->keys_stamp != key_file_stamp(session->all->config->trusted_keys))
        stream_close(stream); /* The client connects again, and gets the keys as they are now. */
    else
        cache_receive(session->all->cache, &session->peer, frame);
}

/* Enforces the size limits, using only the head of the frame. */
static bool frame_admit(struct stream *stream, unsigned type, size_t size, bool whole)
{
    const struct session *session = CONTAINER_OF(stream, struct session, stream);
    if (size > (session->greeted ? message_size_limit(type) : HELLO_BYTES))
        return false;
    if (whole || size <= UNCOUNTED_BYTES)
        return true;
    bool large = size > SMALL_FRAME_BYTES;
    for (const struct session *each = session->all->first; each; each = each->next)
        if (each->peer.user == session->peer.user &&
            (large || each->stream.expected <= SMALL_FRAME_BYTES))
            size += each->stream.expected + (large ? each->peer.bytes : 0);
    return size <= (large ? USER_LARGE_BYTES : USER_SMALL_BYTES);
}

static void session_uncount(struct session *session)
{
    session->all->count -= session->counted;
    session->counted = false;
}

static void on_closed(struct stream *stream)
{
    struct session *session = CONTAINER_OF(stream, struct session, stream);
    struct sessions *sessions = session->all;
    session_uncount(session);
    LINKED_REMOVE(sessions->first, session);
    cache_leave(sessions->cache, &session->peer);
    if (!sessions->first)
        sessions->on_last_closed(sessions);
}

static struct session *session_new(struct sessions *sessions)
{
    struct session *session = memory_new(sizeof *session);
    session->all = sessions;
    session->stream = (struct stream){.on_frame = on_frame,
                                      .on_closed = on_closed,
                                      .admits = frame_admit,
                                      .stall_milliseconds =
                                          sessions->mode == MODE_PRIVATE ? 0 : STALL_MILLISECONDS};
    session->last_active = uv_now(sessions->cache->state.loop);
    session->peer = (struct peer){.since = session->last_active,
                                  .send = peer_send,
                                  .hand_over = peer_hand_over,
                                  .hold = peer_hold,
                                  .unread = peer_unread,
                                  .release = peer_release};
    session->counted = true;
    sessions->count++;
    stream_init(&session->stream, sessions->cache->state.loop);
    LINKED_APPEND(sessions->first, session);
    return session;
}

static uid_t busiest_user(const struct sessions *sessions)
{
    struct tally {
        uid_t user;
        size_t sessions;
    } max = {0};
    struct LIST_OF(struct tally) tallies = {0};
    struct arena arena = {0};
    for (const struct session *each = sessions->first; each; each = each->next) {
        size_t i = 0;
        while (i < tallies.count && tallies.items[i].user != each->peer.user)
            i++;
        if (i == tallies.count)
            LIST_PUSH(&arena, &tallies, {each->peer.user});
        if ((tallies.items[i].sessions += each->counted) > max.sessions)
            max = tallies.items[i];
    }
    arena_release(&arena);
    return max.user;
}

/* Makes room by closing the idlest connection of the user who has the most connections. That client
 * reconnects when it next needs the daemon. */
static void session_evict(struct sessions *sessions)
{
    uid_t user = busiest_user(sessions);
    struct session *idlest = NULL;
    for (struct session *each = sessions->first; each; each = each->next) {
        if (!each->counted || each->peer.user != user)
            continue;
        if (!idlest || (!each->peer.requests != !idlest->peer.requests
                            ? !each->peer.requests
                            : each->last_active < idlest->last_active))
            idlest = each;
    }
    if (idlest) {
        session_uncount(idlest);
        stream_close(&idlest->stream);
    }
}

static void session_start(struct session *session, bool connected)
{
    struct peer *peer = &session->peer;
    int fd;
    if (!connected || uv_fileno((uv_handle_t *)&session->stream.pipe, &fd) != 0 ||
        !socket_peer(fd, &peer->user, &peer->pid)) {
        stream_close(&session->stream);
        return;
    }
    peer->is_self = peer->user == geteuid();
    peer->is_admin = peer->is_self || peer->user == 0;
    stream_start(&session->stream);
    if (session->all->count > session->all->max)
        session_evict(session->all);
}

void session_accept(struct sessions *sessions, uv_stream_t *listener)
{
    struct session *session = session_new(sessions);
    session_start(session, uv_accept(listener, stream_handle(&session->stream)) == 0);
}

void session_open_fd(struct sessions *sessions, int fd)
{
    struct session *session = session_new(sessions);
    session_start(session, uv_pipe_open(&session->stream.pipe, fd) == 0);
}

void sessions_close(struct sessions *sessions)
{
    struct session *session;
    LINKED_EACH (sessions->first, session)
        stream_close(&session->stream);
}

bool sessions_are_busy(const struct sessions *sessions)
{
    const struct session *session;
    LINKED_EACH (sessions->first, session)
        if (session->peer.requests)
            return true;
    return sessions->cache->tiers.writes;
}
