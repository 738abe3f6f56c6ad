#include "daemon/server/server.h"

#include "daemon/log.h"
#include "daemon/server/session.h"
#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "lib/base/process.h"
#include "lib/base/socket.h"

#include <sched.h>
#include <stdlib.h>
#include <sys/resource.h>

#define POLL_MILLISECONDS 2000
#define LINGER_MICROSECONDS 400
#define ADOPTION_MILLISECONDS 500
/* The last child of a program that may be waiting for it stays for this share of the idle timeout.
 */
#define LAST_CHILD_SHARE 30
#define MOST_SESSIONS 16384

/* Descriptors that clients may not have: those of the store, the seeds and the workers. */
#define RESERVED_SHARE 2

struct reload {
    struct task task;
    struct server *server;
    struct call *call;
    struct policy *policy;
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
        home_remove_socket(&server->home);

    void *const handles[] = {&server->listener, &server->idle,          &server->drain,
                             &server->watchdog, &server->linger,        &server->watch,
                             &server->poll,     &server->adoption_watch};
    for (size_t i = 0; i < COUNT_OF(handles); i++)
        handle_close(handles[i]);
    for (size_t i = 0; i < COUNT_OF(server->signals); i++)
        uv_unref((uv_handle_t *)&server->signals[i]); /* A second signal must not cut this short. */
    if (server->sessions)
        sessions_close(server);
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

void server_stop(struct server *server, const char *reason)
{
    struct tiers *tiers = &server->cache.tiers;
    if (server->reason)
        return;
    server->reason = reason;
    manager_tell(&server->manager, "STOPPING=1");
    if (!tiers->uploads) {
        server_halt(server, reason);
        return;
    }
    log_line(LOG_INFO, "waiting for %zu uploads", tiers->uploads);
    tiers->on_drained = on_drained;
    uv_timer_start(&server->drain, on_drain_ended, tiers->drain_milliseconds, 0);
}

void server_notice_departure(struct server *server)
{
    if (server->sessions)
        return;
    if (server->stopping)
        cache_stop(&server->cache);
    else if (server->mode == MODE_PRIVATE)
        server_stop(server, "its client left");
}

bool server_is_busy(const struct server *server)
{
    return sessions_are_busy(server) || server->cache.tiers.uploads;
}

static void on_adoption_watch(uv_timer_t *timer)
{
    struct server *server = timer->data;
    if (server_is_busy(server))
        return;
    enum adoption_state state = adoption_check(&server->adoption);
    uint64_t quiet = uv_now(server->loop) - server->last_active;
    if (state == ADOPTION_BY_INIT)
        uv_timer_stop(timer);
    else if (state == ADOPTION_AWAITED)
        server_stop(server, "the process that adopted it is waiting for its children");
    else if (state == ADOPTION_LAST_CHILD && server->mode == MODE_ON_DEMAND &&
             quiet >= server->policy->settings.idle_milliseconds / LAST_CHILD_SHARE)
        server_stop(server, "it is idle, and the last child of the process that adopted it");
}

static void adoption_watch(struct server *server)
{
    uid_t uid;
    pid_t starter;
    if (!address_peer(STARTER_FD, &uid, &starter))
        return;
    adoption_init(&server->adoption, starter);
    uv_timer_start(&server->adoption_watch, on_adoption_watch, ADOPTION_MILLISECONDS,
                   ADOPTION_MILLISECONDS);
}

/* Activity only notes the time. The timer works out for itself whether to sleep again. */
static void on_idle(uv_timer_t *timer)
{
    struct server *server = timer->data;
    uint64_t most = server->policy->settings.idle_milliseconds;
    uint64_t quiet = uv_now(server->loop) - server->last_active;
    if (server_is_busy(server))
        quiet = 0;
    if (quiet >= most)
        server_stop(server, "idle");
    else
        uv_timer_start(timer, on_idle, most - quiet, 0);
}

static void idle_arm(struct server *server)
{
    if (server->mode == MODE_ON_DEMAND)
        uv_timer_start(&server->idle, on_idle, server->policy->settings.idle_milliseconds, 0);
}

static bool reload_work(struct task *task, struct store *store, struct error *error)
{
    struct reload *reload = CONTAINER_OF(task, struct reload, task);
    (void)store;
    reload->policy = policy_new(reload->server->mode, &reload->server->flags, error);
    return reload->policy;
}

static void on_reloaded(struct task *task, const struct error *error)
{
    struct reload *reload = CONTAINER_OF(task, struct reload, task);
    struct server *server = reload->server;
    if (!error && !server->stopping) {
        struct policy *former = server->policy;
        server->policy = reload->policy;
        reload->policy = former;
        cache_configure(&server->cache, &server->policy->cache);
        idle_arm(server);
    }
    if (error)
        log_line(LOG_ERR, "the settings stay as they were: %s", error->text);
    else
        log_line(LOG_INFO, "read the settings again");
    manager_tell(&server->manager, "READY=1");

    if (reload->call && error) {
        call_fail(reload->call, error);
    } else if (reload->call) {
        struct welcome welcome = policy_welcome(server->policy, &reload->call->arena);
        call_reply(reload->call, MESSAGE_WELCOME, &welcome);
    }
    policy_free(reload->policy);
    free(reload);
}

void server_reload(struct server *server, struct call *call)
{
    char state[64];
    snprintf(state, sizeof state, "RELOADING=1\nMONOTONIC_USEC=%ju",
             (uintmax_t)clock_microseconds());
    manager_tell(&server->manager, state);
    struct reload *reload = memory_new(sizeof *reload);
    *reload = (struct reload){{.work = reload_work, .done = on_reloaded}, server, call};
    lane_submit(server->cache.state.browser, &reload->task);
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
        manager_tell(&server->manager, "WATCHDOG=1");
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
    if (!home_is_intact(&server->home))
        server_halt(server, "its folder or socket was deleted");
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
    if (uv_fs_event_start(&server->watch, on_watch, server->home.folder, 0) == 0)
        return;
    uv_fs_poll_init(server->loop, &server->poll);
    server->poll.data = server;
    uv_fs_poll_start(&server->poll, on_poll, server->home.folder, POLL_MILLISECONDS);
}

static void on_connection(uv_stream_t *listener, int status)
{
    if (status < 0)
        log_line(LOG_WARNING, "cannot accept a client: %s", uv_strerror(status));
    else
        session_accept(listener->data);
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
    uv_idle_init(server->loop, &server->linger);
    server->linger.data = server;
}

bool server_start(struct server *server, int fd, struct error *error)
{
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    server->most_sessions = files.rlim_cur / RESERVED_SHARE < MOST_SESSIONS
                                ? files.rlim_cur / RESERVED_SHARE
                                : MOST_SESSIONS;
    uv_update_time(server->loop);
    handles_init(server);
    if (server->mode == MODE_ON_DEMAND || server->mode == MODE_PRIVATE)
        adoption_watch(server);
    if (server->mode == MODE_PRIVATE) {
        session_adopt(server, fd);
        return true;
    }

    uv_pipe_init(server->loop, &server->listener, false);
    server->listener.data = server;
    int result = uv_pipe_open(&server->listener, fd);
    if (result == 0)
        result = uv_listen((uv_stream_t *)&server->listener, SOMAXCONN, on_connection);
    if (result != 0)
        return FAIL(error, STATUS_IO, "cannot listen on %s: %s", server->home.socket,
                    uv_strerror(result));

    server->last_active = uv_now(server->loop);
    idle_arm(server);
    uint64_t period = server->manager.watchdog_microseconds / MILLISECOND / 3;
    if (period)
        uv_timer_start(&server->watchdog, on_watchdog, period, period);
    manager_tell(&server->manager, "READY=1");
    home_watch(server);
    home_check(server);
    return true;
}
