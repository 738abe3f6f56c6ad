/* A courier carries errands to one remote, through a kcache-remote process, on the loop.
 *
 * Normally: a trip waits for one of a few seats, is loaded, goes to the helper, and ends with its
 * reply. The helper is started on demand and let go when idle.
 *
 * On failure: three trips in a row that fail or run out of time close their road for a while,
 * longer each time. Until then, trips on that road end at once. Fetches and uploads have a road
 * each.
 *
 * On stop: every trip ends, and the helper is killed. No callback runs inside a call to this. */
#pragma once

#include "daemon/stream.h"

struct trip {
    /* It has a seat. Leads to trip_send or trip_drop, now or later. */
    void (*on_seated)(struct trip *trip);
    /* Ends it, with a reply or an error. `tried` is false if the road was closed. */
    void (*on_ended)(struct trip *trip, const struct frame *reply, const struct error *error,
                     bool tried);
    /* If not 0, it is tried even on a closed road, unless that has failed since this time. */
    uint64_t insists_since;

    struct road *road;
    uint32_t id;     /* 0 until it is sent. */
    uint64_t helper; /* The number of the one that it was sent to. */
    unsigned strikes_when_sent;
    uint64_t deadline;
    struct trip *prev, *next;
};

struct road {
    struct courier *courier;
    size_t seats, taken;
    uint64_t milliseconds; /* For one trip. */
    struct trip *queue, *seated;

    unsigned strikes;
    uint64_t failed_at, closed_for;
    struct error trouble; /* The latest, until a trip succeeds. */
};

struct courier {
    uv_loop_t *loop;
    const char *program;
    const struct site *site;
    struct road fetches, uploads;
    void (*on_idle)(struct courier *courier);    /* It has nothing to remember. May stop it. */
    void (*on_stopped)(struct courier *courier); /* May free it. */

    struct helper *helper;
    uint64_t helpers; /* How many have been started, which is the number of that one. */
    uv_timer_t timer;
    uint32_t last_id;
    bool idle, stopping;
};

/* The caller sets the first three members and the two callbacks. */
void courier_start(struct courier *courier);
void courier_stop(struct courier *courier);

void trip_start(struct trip *trip, struct road *road);
void trip_send(struct trip *trip, const struct errand *errand);

/* Gives up a seat with no callback. */
void trip_drop(struct trip *trip);
