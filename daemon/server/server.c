#include "daemon/server/server.h"

#include "daemon/log.h"
#include "daemon/server/session.h"
#include "proto/clock.h"

#include <sched.h>

#define POLL_MILLISECONDS 2000
#define LINGER_MICROSECONDS 400

static void handle_close(void *handle)
{
    if (uv_handle_get_type(handle) != UV_UNKNOWN_HANDLE && !uv_is_closing(handle))
        uv_close(handle, NULL);
}

void server_stop(struct server *server, const char *reason)
{
    if (server->stopping)
        return;
    server->stopping = true;
    log_line("stopping: %s", reason);
    if (server->home)
        home_remove_socket(server->home);

    handle_close(&server->listener);
    handle_close(&server->idle);
    handle_close(&server->linger);
    handle_close(&server->watch);
    handle_close(&server->poll);
    for (size_t i = 0; i < COUNT_OF(server->signals); i++)
        uv_unref((uv_handle_t *)&server->signals[i]); /* A second signal must not cut this short. */
    if (server->sessions)
        sessions_close(server);
    else
        cache_stop(server->cache);
}

void server_notice_departure(struct server *server)
{
    if (server->sessions)
        return;
    if (server->stopping)
        cache_stop(server->cache);
    else if (!server->home)
        server_stop(server, "its client left");
}

static void on_signal(uv_signal_t *handle, int number)
{
    server_stop(handle->data, number == SIGINT ? "got SIGINT" : "got SIGTERM");
}

/* Activity only notes the time. The timer works out for itself whether to sleep again. */
static void on_idle(uv_timer_t *timer)
{
    struct server *server = timer->data;
    uint64_t quiet = uv_now(server->loop) - server->last_active;
    if (sessions_are_busy(server))
        quiet = 0;
    if (quiet >= server->idle_milliseconds)
        server_stop(server, "idle");
    else
        uv_timer_start(timer, on_idle, server->idle_milliseconds - quiet, 0);
}

static void on_linger(uv_idle_t *linger)
{
    struct server *server = linger->data;
    if (clock_microseconds() >= server->linger_end)
        uv_idle_stop(linger);
    else
        sched_yield(); /* Anything else that wants this core comes first. */
}

void server_linger(struct server *server)
{
    server->linger_end = clock_microseconds() + LINGER_MICROSECONDS;
    uv_idle_start(&server->linger, on_linger);
}

static void home_check(struct server *server)
{
    if (!home_is_intact(server->home))
        server_stop(server, "its folder or socket was deleted");
}

static void on_watch(uv_fs_event_t *watch, const char *name, int events, int status)
{
    (void)name;
    if (status < 0 || (events & UV_RENAME))
        home_check(watch->data);
}

static void on_poll(uv_fs_poll_t *poll, int status, const uv_stat_t *before, const uv_stat_t *now)
{
    (void)status;
    (void)before;
    (void)now;
    home_check(poll->data);
}

static void home_watch(struct server *server)
{
    uv_fs_event_init(server->loop, &server->watch);
    server->watch.data = server;
    if (uv_fs_event_start(&server->watch, on_watch, server->home->folder, 0) == 0)
        return;
    uv_fs_poll_init(server->loop, &server->poll);
    server->poll.data = server;
    uv_fs_poll_start(&server->poll, on_poll, server->home->folder, POLL_MILLISECONDS);
}

static void on_connection(uv_stream_t *listener, int status)
{
    if (status < 0)
        log_line("cannot accept a client: %s", uv_strerror(status));
    else
        session_accept(listener->data);
}

bool server_start(struct server *server, int fd, struct error *error)
{
    static const int numbers[] = {SIGTERM, SIGINT};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        uv_signal_init(server->loop, &server->signals[i]);
        server->signals[i].data = server;
        uv_signal_start(&server->signals[i], on_signal, numbers[i]);
    }
    uv_idle_init(server->loop, &server->linger);
    server->linger.data = server;
    if (!server->home) {
        session_adopt(server, fd);
        return true;
    }

    uv_pipe_init(server->loop, &server->listener, false);
    server->listener.data = server;
    int result = uv_pipe_open(&server->listener, fd);
    if (result == 0)
        result = uv_listen((uv_stream_t *)&server->listener, SOMAXCONN, on_connection);
    if (result != 0)
        return FAIL(error, STATUS_IO, "cannot listen on %s: %s", server->home->socket,
                    uv_strerror(result));

    uv_update_time(server->loop);
    server->last_active = uv_now(server->loop);
    if (server->idle_milliseconds) {
        uv_timer_init(server->loop, &server->idle);
        server->idle.data = server;
        uv_timer_start(&server->idle, on_idle, server->idle_milliseconds, 0);
    }
    home_watch(server);
    home_check(server);
    return true;
}
