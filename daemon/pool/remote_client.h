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

struct remote_call {
    /* It has a seat. Leads to remote_call_send or remote_call_drop, now or later. */
    void (*on_slot)(struct remote_call *call);
    /* Ends it, with a reply or an error. `tried` is false if the road was closed. */
    void (*on_ended)(struct remote_call *call, const struct frame *reply, const struct error *error,
                     bool tried);
    /* If not 0, it is tried even on a closed road, unless that has failed since this time. */
    uint64_t ignores_backoff_since;

    struct remote_queue *queue;
    uint32_t id;     /* 0 until it is sent. */
    uint64_t helper; /* The number of the one that it was sent to. */
    unsigned failures_when_sent;
    uint64_t deadline;
    struct remote_call *prev, *next;
};

struct remote_queue {
    struct remote_client *client;
    size_t slots, taken;
    uint64_t milliseconds; /* For one trip. */
    struct remote_call *waiting, *running;

    unsigned failures;
    uint64_t failed_at, backoff_ms;
    struct error last_error; /* The latest, until a trip succeeds. */
};

struct remote_client {
    uv_loop_t *loop;
    const char *program;
    const struct remote_config *remote;
    struct remote_queue fetches, uploads;
    void (*on_idle)(struct remote_client *client);    /* It has nothing to remember. May stop it. */
    void (*on_stopped)(struct remote_client *client); /* May free it. */

    struct helper *helper;
    uint64_t helpers; /* How many have been started, which is the number of that one. */
    uv_timer_t timer;
    uint32_t last_id;
    bool idle, stopping;
};

/* The caller sets the first three members and the two callbacks. */
void remote_client_start(struct remote_client *client);
void remote_client_stop(struct remote_client *client);

void remote_call_start(struct remote_call *call, struct remote_queue *queue);
void remote_call_send(struct remote_call *call, const struct remote_request *message);

/* Gives up a seat with no callback. */
void remote_call_drop(struct remote_call *call);
