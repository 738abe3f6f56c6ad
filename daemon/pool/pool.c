#include "daemon/pool/pool.h"

#include "daemon/log.h"
#include "proto/address.h"
#include "proto/memory.h"

#include <stdlib.h>
#include <utlist.h>

#define IDLE_MILLISECONDS 60000

/* Idle workers of other toolchains may stay beyond the limit, so that compiling and linking in turn
 * does not load each toolchain afresh every time. */
#define SPARE_WORKERS 2

/* In the pool's list from its start until it is retired, and freed when its handles have closed. */
struct worker {
    struct pool *pool;
    struct hash affinity;
    struct order *order;
    uint64_t allowed_milliseconds;

    uv_process_t process;
    struct link link;
    uv_timer_t timer; /* The order's time limit, or else the idle one. */
    int open_handles;
    bool retired, exited;
    int signal;
    int64_t exit_status;

    struct worker *prev, *next;
};

static void on_turn(uv_timer_t *timer);

/* Orders are handed out from the loop, so that no callback runs inside a caller's own call. */
static void turn_schedule(struct pool *pool)
{
    if (pool->queue)
        uv_timer_start(&pool->turn, on_turn, 0, 0);
}

static void handle_forget(struct worker *worker)
{
    if (--worker->open_handles == 0)
        free(worker);
}

static void on_handle_closed(uv_handle_t *handle)
{
    handle_forget(handle->data);
}

static struct order *order_detach(struct worker *worker)
{
    struct order *order = worker->order;
    if (order)
        order->worker = NULL;
    worker->order = NULL;
    return order;
}

/* A worker holds nothing that needs saving, so there is no gentler way. */
static void worker_retire(struct worker *worker)
{
    if (worker->retired)
        return;
    worker->retired = true;
    DL_DELETE(worker->pool->workers, worker);
    if (!worker->exited)
        uv_process_kill(&worker->process, SIGKILL);
    link_close(&worker->link);
    uv_close((uv_handle_t *)&worker->timer, on_handle_closed);
    turn_schedule(worker->pool);
}

static void worker_fail(struct worker *worker, const struct error *error)
{
    struct order *order = order_detach(worker);
    worker_retire(worker);
    if (order) {
        log_line("worker %d: %s", worker->process.pid, error->text);
        order->on_failure(order, error);
    }
}

static void on_timer(uv_timer_t *timer)
{
    struct worker *worker = timer->data;
    struct error error;
    error_set(&error, STATUS_TIMEOUT,
              "the compile was stopped after %g s: raise KCACHE_COMPILE_TIMEOUT if it needs longer",
              (double)worker->allowed_milliseconds / 1000);
    worker_fail(worker, &error);
}

/* Called when the process has exited and its link has closed, so nothing it said is lost. */
static void worker_mourn(struct worker *worker)
{
    struct error error;
    if (worker->signal == SIGKILL || worker->signal == SIGTERM)
        error_set(&error, STATUS_RETRY,
                  "the compiler was killed, perhaps for want of memory: lower KCACHE_WORKERS");
    else if (worker->signal)
        error_set(&error, STATUS_CRASHED,
                  "the compiler crashed (%s): simplify the source, or try another NVRTC with "
                  "KCACHE_NVRTC",
                  strsignal(worker->signal));
    else
        error_set(&error, STATUS_CRASHED,
                  "the compiler exited with status %d: the daemon's log may say why",
                  (int)worker->exit_status);
    worker_fail(worker, &error);
}

static void on_process_exit(uv_process_t *process, int64_t status, int signal)
{
    struct worker *worker = process->data;
    worker->exited = true;
    worker->exit_status = status;
    worker->signal = signal;
    if (uv_is_closing((uv_handle_t *)&worker->link.pipe))
        worker_mourn(worker);
    uv_close((uv_handle_t *)process, on_handle_closed);
}

static void on_link_closed(struct link *link)
{
    struct worker *worker = CONTAINER_OF(link, struct worker, link);
    if (worker->exited)
        worker_mourn(worker);
    else if (worker->order)
        uv_process_kill(&worker->process, SIGKILL); /* If it is dying, its own cause stands. */
    else
        worker_retire(worker);
    handle_forget(worker);
}

static void on_frame(struct link *link, const struct frame *frame)
{
    struct worker *worker = CONTAINER_OF(link, struct worker, link);
    if (worker->order && frame->type == MESSAGE_ASK) {
        worker->order->on_ask(worker->order, frame);
    } else if (worker->order && frame->type == MESSAGE_PRODUCT) {
        struct order *order = order_detach(worker);
        if (order->on_product(order, frame))
            uv_timer_start(&worker->timer, on_timer, IDLE_MILLISECONDS, 0);
        else
            worker_retire(worker);
        turn_schedule(worker->pool);
    } else {
        link_close(link);
    }
}

static struct worker *worker_spawn(struct pool *pool, struct hash affinity, struct error *error)
{
    struct worker *worker = memory_new(sizeof *worker);
    *worker = (struct worker){.pool = pool, .affinity = affinity, .open_handles = 3};
    worker->link = (struct link){.on_frame = on_frame, .on_closed = on_link_closed};
    link_init(&worker->link, pool->loop);
    uv_timer_init(pool->loop, &worker->timer);
    worker->timer.data = worker;
    DL_APPEND(pool->workers, worker);

    uv_stdio_container_t descriptors[STARTER_FD + 1] = {
        [2] = {.flags = UV_INHERIT_FD, .data.fd = 2},
        [STARTER_FD] = {.flags = UV_CREATE_PIPE | UV_READABLE_PIPE | UV_WRITABLE_PIPE,
                        .data.stream = link_stream(&worker->link)},
    };
    uv_process_options_t options = {
        .file = pool->program,
        .args = (char *[]){(char *)pool->program, NULL},
        .cwd = "/",
        .flags = UV_PROCESS_DETACHED, /* Ctrl-C at the daemon's terminal is for the daemon. */
        .stdio = descriptors,
        .stdio_count = COUNT_OF(descriptors),
        .exit_cb = on_process_exit,
    };
    int result = uv_spawn(pool->loop, &worker->process, &options);
    worker->process.data = worker;
    if (result == 0) {
        link_start(&worker->link);
        return worker;
    }

    worker->exited = true;
    uv_close((uv_handle_t *)&worker->process, on_handle_closed);
    worker_retire(worker);
    error_set(error, STATUS_DAEMON, "cannot start %s: %s", pool->program, uv_strerror(result));
    log_line("%s", error->text);
    return NULL;
}

/* Finds an idle worker of this affinity, or else makes room for one. False if enough are busy. */
static bool seat_find(struct pool *pool, struct hash affinity, struct worker **found)
{
    size_t count = 0;
    size_t busy = 0;
    struct worker *other = NULL;
    struct worker *worker;
    *found = NULL;
    DL_FOREACH (pool->workers, worker) {
        count++;
        if (worker->order)
            busy++;
        else if (!hash_equal(worker->affinity, affinity))
            other = worker;
        else if (!*found)
            *found = worker;
    }
    if (busy < pool->most && !*found && other && count >= pool->most + SPARE_WORKERS)
        worker_retire(other);
    return busy < pool->most;
}

static void on_turn(uv_timer_t *timer)
{
    struct pool *pool = timer->data;
    struct worker *worker;
    while (pool->queue && seat_find(pool, pool->queue->affinity, &worker)) {
        struct order *order = pool->queue;
        DL_DELETE(pool->queue, order);
        order->prev = NULL;

        struct error error;
        if (!worker && !(worker = worker_spawn(pool, order->affinity, &error))) {
            order->on_failure(order, &error);
            continue;
        }
        worker->order = order;
        order->worker = worker;
        struct bytes submission = order->on_start(order, &worker->allowed_milliseconds);
        uv_timer_start(&worker->timer, on_timer, worker->allowed_milliseconds, 0);
        link_send_frame(&worker->link, &(struct frame){MESSAGE_SUBMIT, 0, submission});
    }
}

void pool_start(struct pool *pool, uv_loop_t *loop, const char *program, size_t most)
{
    *pool = (struct pool){.loop = loop, .program = program, .most = most};
    uv_timer_init(loop, &pool->turn);
    pool->turn.data = pool;
}

void pool_stop(struct pool *pool)
{
    while (pool->workers)
        worker_retire(pool->workers);
    uv_close((uv_handle_t *)&pool->turn, NULL);
}

void pool_submit(struct pool *pool, struct order *order)
{
    DL_APPEND(pool->queue, order);
    turn_schedule(pool);
}

void pool_cancel(struct pool *pool, struct order *order)
{
    struct worker *worker = order->worker;
    if (worker) {
        order_detach(worker);
        worker_retire(worker);
    } else if (order->prev) {
        DL_DELETE(pool->queue, order);
        order->prev = NULL;
    }
}

void pool_supply(struct order *order, const struct frame *supply)
{
    link_send_frame(&order->worker->link, supply);
}

struct numbers pool_pids(const struct pool *pool, struct arena *arena)
{
    struct numbers pids = {0};
    struct worker *worker;
    DL_FOREACH (pool->workers, worker)
        LIST_PUSH(arena, &pids, (uint64_t)worker->process.pid);
    return pids;
}
