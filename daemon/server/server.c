#include "daemon/server/server.h"

#include "daemon/cache/remote/usage.h"
#include "daemon/log.h"
#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "lib/base/process.h"
#include "lib/base/socket.h"

#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/resource.h>
#include <unistd.h>

#define POLL_MILLISECONDS 2000
#define ADOPTION_MILLISECONDS 500
/* A daemon that is the last child of a program that may be waiting for it divides its idle timeout
 * by this number. */
#define LAST_CHILD_IDLE_DIVISOR 30
#define MAX_SESSIONS 16384

/* Sessions may use only the descriptor limit divided by this number. The rest of the descriptors
 * are for the store, the seeds and the workers. */
#define DESCRIPTOR_DIVISOR 2

struct reload {
    struct task task;
    struct server *server;
    struct peer_request *request;
    struct daemon_config *config;
};

static void handle_close(void *handle)
{
    if (uv_handle_get_type(handle) != UV_UNKNOWN_HANDLE && !uv_is_closing(handle))
        uv_close(handle, NULL);
}

static void server_halt(struct server *server, const char *reason)
{
    if (server->stopping)
        return;
    server->stopping = true;
    log_line(LOG_INFO, "stopping: %s", reason);
    if (server->cache.tiers.uploads)
        log_line(LOG_WARNING, "%zu uploads were not finished", server->cache.tiers.uploads);
    if (server->mode != MODE_PRIVATE)
        lockfile_remove_socket(&server->lockfile);

    void *const handles[] = {&server->listener,      &server->idle,  &server->drain,
                             &server->watchdog,      &server->watch, &server->poll,
                             &server->adoption_watch};
    for (size_t i = 0; i < COUNT_OF(handles); i++)
        handle_close(handles[i]);
    for (size_t i = 0; i < COUNT_OF(server->signals); i++)
        /* The handlers stay installed, so that a second signal does not cut the shutdown short. */
        uv_unref((uv_handle_t *)&server->signals[i]);
    if (server->sessions.first)
        sessions_close(&server->sessions);
    else
        cache_stop(&server->cache);
}

static void on_drain_ended(uv_timer_t *timer)
{
    struct server *server = timer->data;
    server_halt(server, server->reason);
}

static void on_drained(struct tiers *tiers)
{
    struct server *server = CONTAINER_OF(tiers, struct server, cache.tiers);
    uv_timer_start(&server->drain, on_drain_ended, 0, 0);
}

static void server_stop(struct server *server, const char *reason)
{
    struct tiers *tiers = &server->cache.tiers;
    if (server->reason)
        return;
    server->reason = reason;
    systemd_notify(&server->systemd, "STOPPING=1");
    usage_flush(tiers);
    if (!tiers->writes) {
        server_halt(server, reason);
        return;
    }
    if (tiers->uploads)
        log_line(LOG_INFO, "waiting for %zu uploads", tiers->uploads);
    tiers->on_drained = on_drained;
    uv_timer_start(&server->drain, on_drain_ended, tiers->drain_milliseconds, 0);
}

static void on_stop(struct sessions *sessions, const char *reason)
{
    server_stop(CONTAINER_OF(sessions, struct server, sessions), reason);
}

static void on_last_closed(struct sessions *sessions)
{
    struct server *server = CONTAINER_OF(sessions, struct server, sessions);
    if (server->stopping)
        cache_stop(&server->cache);
    else if (server->mode == MODE_PRIVATE)
        server_stop(server, "its client left");
}

static void on_adoption_watch(uv_timer_t *timer)
{
    struct server *server = timer->data;
    if (sessions_are_busy(&server->sessions))
        return;
    enum adoption_state state = adoption_check(&server->adoption);
    uint64_t quiet = uv_now(server->loop) - server->sessions.last_active;
    if (state == ADOPTION_BY_INIT)
        uv_timer_stop(timer);
    else if (state == ADOPTION_AWAITED)
        server_stop(server, "the process that adopted it is waiting for its children");
    else if (state == ADOPTION_LAST_CHILD && server->mode == MODE_ON_DEMAND &&
             quiet >= server->config->settings.idle_milliseconds / LAST_CHILD_IDLE_DIVISOR)
        server_stop(server, "it is idle, and the last child of the process that adopted it");
}

static void adoption_watch(struct server *server)
{
    uid_t uid;
    pid_t starter;
    if (!socket_peer(STARTER_FD, &uid, &starter))
        return;
    adoption_init(&server->adoption, starter);
    uv_timer_start(&server->adoption_watch, on_adoption_watch, ADOPTION_MILLISECONDS,
                   ADOPTION_MILLISECONDS);
}

/* Activity updates `last_active`, but does not restart the timer. So this callback restarts the
 * timer if the daemon has not been idle for long enough. */
static void on_idle(uv_timer_t *timer)
{
    struct server *server = timer->data;
    uint64_t max = server->config->settings.idle_milliseconds;
    uint64_t quiet = uv_now(server->loop) - server->sessions.last_active;
    if (sessions_are_busy(&server->sessions))
        quiet = 0;
    if (quiet >= max)
        server_stop(server, "idle");
    else
        uv_timer_start(timer, on_idle, max - quiet, 0);
}

static void idle_arm(struct server *server)
{
    if (server->mode == MODE_ON_DEMAND)
        uv_timer_start(&server->idle, on_idle, server->config->settings.idle_milliseconds, 0);
}

static bool reload_work(struct task *task, struct store *store, struct error *error)
{
    struct reload *reload = CONTAINER_OF(task, struct reload, task);
    (void)store;
    reload->config = daemon_config_new(reload->server->mode, &reload->server->flags, error);
    return reload->config;
}

static void on_reloaded(struct task *task, const struct error *error)
{
    struct reload *reload = CONTAINER_OF(task, struct reload, task);
    struct server *server = reload->server;
    if (!error && !server->stopping) {
        struct daemon_config *former = server->config;
        server->sessions.config = server->config = reload->config;
        reload->config = former;
        cache_configure(&server->cache, &server->config->cache);
        idle_arm(server);
    }
    if (error)
        log_line(LOG_ERR, "the settings stay as they were: %s", error->text);
    else
        log_line(LOG_INFO, "read the settings again");
    if (!server->reason) /* A daemon that is stopping must not claim to be ready. */
        systemd_notify(&server->systemd, "READY=1");

    if (reload->request && error) {
        request_fail(reload->request, error);
    } else if (reload->request) {
        struct welcome welcome = daemon_config_welcome(server->config, &reload->request->arena);
        request_reply(reload->request, MESSAGE_WELCOME, &welcome);
    }
    daemon_config_free(reload->config);
    free(reload);
}

/* Reads the settings again, and then answers `request` unless it is NULL. */
static void server_reload(struct server *server, struct peer_request *request)
{
    char state[64];
    snprintf(state, sizeof state, "RELOADING=1\nMONOTONIC_USEC=%ju",
             (uintmax_t)clock_microseconds());
    if (!server->reason)
        systemd_notify(&server->systemd, state);
    struct reload *reload = memory_new(sizeof *reload);
    *reload = (struct reload){{.work = reload_work, .done = on_reloaded}, server, request};
    db_thread_submit(server->cache.state.scanner, &reload->task);
}

static void on_reload(struct sessions *sessions, struct peer_request *request)
{
    server_reload(CONTAINER_OF(sessions, struct server, sessions), request);
}

static void on_signal(uv_signal_t *handle, int number)
{
    struct server *server = handle->data;
    const char *reason = number == SIGINT ? "got SIGINT" : "got SIGTERM";
    if (number == SIGHUP && !server->stopping)
        server_reload(server, NULL);
    else if (server->reason)
        server_halt(server, reason);
    else
        server_stop(server, reason);
}

static void on_watchdog(uv_timer_t *timer)
{
    struct server *server = timer->data;
    if (!cache_state_is_stuck(&server->cache.state))
        systemd_notify(&server->systemd, "WATCHDOG=1");
}

static void lockfile_check(struct server *server)
{
    if (!lockfile_is_intact(&server->lockfile))
        server_halt(server, "its folder or socket was deleted");
}

static void on_watch(uv_poll_t *watch, int status, int events)
{
    struct server *server = watch->data;
    char changes[4096];
    (void)status;
    (void)events;
    while (read(server->watch_fd, changes, sizeof changes) > 0) {
    }
    lockfile_check(server);
}

static void on_poll(uv_fs_poll_t *poll, int status, const uv_stat_t *before, const uv_stat_t *now)
{
    (void)status;
    (void)before;
    (void)now;
    lockfile_check(poll->data);
}

/* libuv's own watch would wake the loop at every write to the store. */
static void lockfile_watch(struct server *server)
{
    const uint32_t changes = IN_CREATE | IN_DELETE | IN_MOVE | IN_DELETE_SELF | IN_MOVE_SELF;
    server->watch_fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    server->watch.data = server;
    if (inotify_add_watch(server->watch_fd, server->lockfile.folder, changes) >= 0 &&
        uv_poll_init(server->loop, &server->watch, server->watch_fd) == 0 &&
        uv_poll_start(&server->watch, UV_READABLE, on_watch) == 0)
        return;
    uv_fs_poll_init(server->loop, &server->poll);
    server->poll.data = server;
    uv_fs_poll_start(&server->poll, on_poll, server->lockfile.folder, POLL_MILLISECONDS);
}

static void on_connection(uv_stream_t *listener, int status)
{
    if (status < 0)
        log_line(LOG_WARNING, "cannot accept a client: %s", uv_strerror(status));
    else
        session_accept(listener->data, listener);
}

static void handles_init(struct server *server)
{
    static const int numbers[] = {SIGTERM, SIGINT, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        uv_signal_init(server->loop, &server->signals[i]);
        server->signals[i].data = server;
        uv_signal_start(&server->signals[i], on_signal, numbers[i]);
    }
    uv_timer_t *const timers[] = {&server->idle, &server->drain, &server->watchdog,
                                  &server->adoption_watch};
    for (size_t i = 0; i < COUNT_OF(timers); i++) {
        uv_timer_init(server->loop, timers[i]);
        timers[i]->data = server;
    }
}

bool server_start(struct server *server, int fd, struct error *error)
{
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    size_t max = files.rlim_cur / DESCRIPTOR_DIVISOR;
    server->sessions = (struct sessions){
        &server->cache, server->mode, server->config, max < MAX_SESSIONS ? max : MAX_SESSIONS,
        on_stop,        on_reload,    on_last_closed};
    uv_update_time(server->loop);
    handles_init(server);
    if (server->mode == MODE_ON_DEMAND || server->mode == MODE_PRIVATE)
        adoption_watch(server);
    if (server->mode == MODE_PRIVATE) {
        session_open_fd(&server->sessions, fd);
        return true;
    }

    uv_pipe_init(server->loop, &server->listener, false);
    server->listener.data = &server->sessions;
    int result = uv_pipe_open(&server->listener, fd);
    if (result == 0)
        result = uv_listen((uv_stream_t *)&server->listener, SOMAXCONN, on_connection);
    if (result != 0)
        return FAIL(error, STATUS_IO, "cannot listen on %s: %s", server->lockfile.socket,
                    uv_strerror(result));

    server->sessions.last_active = uv_now(server->loop);
    idle_arm(server);
    uint64_t period = server->systemd.watchdog_microseconds / MILLISECOND / 3;
    if (period)
        uv_timer_start(&server->watchdog, on_watchdog, period, period);
    systemd_notify(&server->systemd, "READY=1");
    lockfile_watch(server);
    lockfile_check(server);
    return true;
}
