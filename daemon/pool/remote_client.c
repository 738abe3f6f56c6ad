#include "daemon/pool/remote_client.h"

#include "daemon/log.h"
#include "lib/base/memory.h"

#include <stdlib.h>
#include <utlist.h>

#define FETCH_SEATS 16
#define UPLOAD_SEATS 8
#define UPLOAD_MILLISECONDS 600000 /* The helper gives up on one that stalls long before. */
#define CREDENTIALS_MILLISECONDS 10000
#define IDLE_MILLISECONDS 60000
#define FIRST_CLOSURE_MILLISECONDS 30000
#define LONGEST_CLOSURE_MILLISECONDS 600000

/* One bad object or one bad moment is no reason to do without the remote. */
#define MOST_STRIKES 3

struct helper {
    struct courier *courier; /* NULL once it has been let go. */
    uv_process_t process;
    struct link link;
    int open_handles;
};

static void on_turn(uv_timer_t *timer);

static void turn_schedule(struct courier *courier)
{
    courier->idle = false;
    uv_timer_start(&courier->timer, on_turn, 0, 0);
}

static void helper_dismiss(struct courier *courier)
{
    struct helper *helper = courier->helper;
    if (!helper)
        return;
    courier->helper = NULL;
    helper->courier = NULL;
    if (!uv_is_closing((uv_handle_t *)&helper->process))
        uv_kill(-helper->process.pid, SIGKILL); /* With any command that it is running. */
    link_close(&helper->link);
}

void trip_drop(struct trip *trip)
{
    DL_DELETE(trip->road->seated, trip);
    trip->road->taken--;
    turn_schedule(trip->road->courier);
}

static bool road_is_closed(const struct road *road)
{
    return uv_now(road->courier->loop) - road->failed_at < road->closed_for;
}

static void road_close(struct road *road, const struct error *error)
{
    if (!road_is_closed(road)) {
        road->closed_for = road->closed_for ? 2 * road->closed_for : FIRST_CLOSURE_MILLISECONDS;
        if (road->closed_for > LONGEST_CLOSURE_MILLISECONDS)
            road->closed_for = LONGEST_CLOSURE_MILLISECONDS;
        log_line(LOG_WARNING, "%s; no %s for %u s", error->text,
                 road == &road->courier->fetches ? "fetches" : "uploads",
                 (unsigned)(road->closed_for / 1000));
    }
    road->failed_at = uv_now(road->courier->loop);
}

static void trip_fail(struct trip *trip, const struct error *error)
{
    struct road *road = trip->road;
    road->trouble = *error;
    /* Trips that were under way together met the same trouble, which counts once. */
    road->strikes += trip->strikes_when_sent >= road->strikes;
    if (road->strikes >= MOST_STRIKES)
        road_close(road, error);
    trip_drop(trip);
    trip->on_ended(trip, NULL, error, true);
}

static struct trip *trip_find(struct courier *courier, uint32_t id)
{
    struct trip *trip;
    DL_SEARCH_SCALAR(courier->fetches.seated, trip, id, id);
    if (!trip)
        DL_SEARCH_SCALAR(courier->uploads.seated, trip, id, id);
    return id ? trip : NULL;
}

static void on_frame(struct link *link, const struct frame *frame)
{
    struct trip *trip = trip_find(CONTAINER_OF(link, struct helper, link)->courier, frame->id);
    if (trip && frame->type == MESSAGE_FAILURE) {
        struct arena arena = {0};
        struct failure failure;
        struct error error;
        if (frame_decode(&arena, frame, &failure, &error))
            failure_raise(&failure, &error);
        trip_fail(trip, &error);
        arena_release(&arena);
    } else if (trip) {
        struct road *road = trip->road;
        if (!road_is_closed(road) || trip->insists_since > road->failed_at)
            road->closed_for = road->strikes = road->trouble.status = 0;
        trip_drop(trip);
        trip->on_ended(trip, frame, NULL, true);
    }
}

static void helper_forget(struct helper *helper)
{
    if (--helper->open_handles == 0)
        free(helper);
}

static void on_link_closed(struct link *link)
{
    struct helper *helper = CONTAINER_OF(link, struct helper, link);
    struct courier *courier = helper->courier;
    if (courier) {
        helper_dismiss(courier);
        turn_schedule(courier);
    }
    helper_forget(helper);
}

static void on_process_closed(uv_handle_t *handle)
{
    helper_forget(CONTAINER_OF(handle, struct helper, process));
}

static void on_process_exit(uv_process_t *process, int64_t status, int signal)
{
    (void)status;
    (void)signal;
    uv_close((uv_handle_t *)process, on_process_closed);
}

static void helper_spawn(struct courier *courier)
{
    struct helper *helper = courier->helper = memory_new(sizeof *helper);
    *helper = (struct helper){.courier = courier, .open_handles = 2};
    courier->helpers++;
    helper->link = (struct link){.on_frame = on_frame, .on_closed = on_link_closed};
    link_init(&helper->link, courier->loop);
    if (link_spawn(&helper->link, &helper->process, courier->program, on_process_exit) == 0) {
        link_send(&helper->link, MESSAGE_SITE, 0, courier->site);
        return;
    }
    uv_close((uv_handle_t *)&helper->process, on_process_closed);
    helper_dismiss(courier);
}

void trip_send(struct trip *trip, const struct errand *errand)
{
    struct courier *courier = trip->road->courier;
    if (!courier->helper && !courier->stopping)
        helper_spawn(courier);
    trip->id = ++courier->last_id ? courier->last_id : ++courier->last_id;
    trip->helper = courier->helpers;
    trip->strikes_when_sent = trip->road->strikes;
    trip->deadline = uv_now(courier->loop) + trip->road->milliseconds;
    if (*courier->site->credentials) /* The helper still holds the network itself to the timeout. */
        trip->deadline += CREDENTIALS_MILLISECONDS;
    if (courier->helper)
        link_send(&courier->helper->link, MESSAGE_ERRAND, trip->id, errand);
    turn_schedule(courier);
}

static void overdue_fail(struct road *road)
{
    struct courier *courier = road->courier;
    struct error error;
    struct trip *trip;
    struct trip *next;
    DL_FOREACH_SAFE (road->seated, trip, next) {
        if (trip->id && courier->stopping)
            error_set(&error, STATUS_IO, "the daemon stopped before %s answered",
                      courier->site->address);
        else if (trip->id && (!courier->helper || trip->helper != courier->helpers))
            error_set(&error, STATUS_IO, "%s did not start, or died: is libcurl installed?",
                      courier->program);
        else if (trip->id && trip->deadline <= uv_now(courier->loop))
            error_set(&error, STATUS_TIMEOUT, "%s gave no answer in %g s (KCACHE_REMOTE_TIMEOUT)",
                      courier->site->address, (double)road->milliseconds / 1000);
        else
            continue;
        trip_fail(trip, &error);
    }
}

static void queue_advance(struct road *road)
{
    for (struct trip *trip; (trip = road->queue);) {
        bool refused = road->courier->stopping ||
                       (road_is_closed(road) && trip->insists_since <= road->failed_at);
        if (!refused && road->taken == road->seats)
            return;
        DL_DELETE(road->queue, trip);
        if (refused) {
            trip->on_ended(trip, NULL, &road->trouble, false);
            continue;
        }
        DL_APPEND(road->seated, trip);
        road->taken++;
        trip->on_seated(trip);
    }
}

static void on_idle(uv_timer_t *timer)
{
    struct courier *courier = timer->data;
    helper_dismiss(courier);
    courier->idle = !road_is_closed(&courier->fetches) && !road_is_closed(&courier->uploads);
    if (courier->idle)
        courier->on_idle(courier);
    else
        uv_timer_start(timer, on_idle, LONGEST_CLOSURE_MILLISECONDS, 0);
}

static void on_timer_closed(uv_handle_t *handle)
{
    struct courier *courier = handle->data;
    courier->on_stopped(courier);
}

static void on_turn(uv_timer_t *timer)
{
    struct courier *courier = timer->data;
    struct road *const roads[] = {&courier->fetches, &courier->uploads};
    for (size_t i = 0; i < COUNT_OF(roads); i++) {
        overdue_fail(roads[i]);
        queue_advance(roads[i]);
    }
    if (uv_is_active((uv_handle_t *)timer))
        return; /* All that has asked for another turn. */

    uint64_t soonest = UINT64_MAX;
    for (size_t i = 0; i < COUNT_OF(roads); i++)
        for (struct trip *trip = roads[i]->seated; trip; trip = trip->next)
            if (trip->id && trip->deadline < soonest)
                soonest = trip->deadline;
    if (soonest != UINT64_MAX)
        uv_timer_start(timer, on_turn, soonest - uv_now(courier->loop), 0);
    else if (courier->fetches.taken || courier->uploads.taken)
        uv_timer_stop(timer); /* They are being loaded, after which there is another turn. */
    else if (courier->stopping)
        uv_close((uv_handle_t *)timer, on_timer_closed);
    else
        uv_timer_start(timer, on_idle, IDLE_MILLISECONDS, 0);
}

void trip_start(struct trip *trip, struct road *road)
{
    trip->road = road;
    DL_APPEND(road->queue, trip);
    turn_schedule(road->courier);
}

void courier_start(struct courier *courier)
{
    courier->fetches =
        (struct road){courier, FETCH_SEATS, .milliseconds = courier->site->fetch_milliseconds};
    courier->uploads = (struct road){courier, UPLOAD_SEATS, .milliseconds = UPLOAD_MILLISECONDS};
    uv_timer_init(courier->loop, &courier->timer);
    courier->timer.data = courier;
    turn_schedule(courier);
}

void courier_stop(struct courier *courier)
{
    if (courier->stopping)
        return;
    courier->stopping = true;
    helper_dismiss(courier);
    turn_schedule(courier);
}
