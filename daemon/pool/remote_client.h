/* A remote client sends requests to one remote store, through a kcache-remote helper
 * process. Call these functions on the event loop. No callback runs inside any of them.
 *
 * Normally: a remote call waits in a queue for one of a few slots. The caller then prepares its
 * request and sends it to the helper. The call ends with the helper's reply. The helper is started
 * on demand, and is killed when idle. Each kind of call has its own queue. A call's timeout is put
 * off while the helper reports progress.
 *
 * On failure: after three calls in a row fail or time out, their queue backs off, for longer each
 * time. During a back-off, new calls in that queue fail at once.
 *
 * On stop: every call ends, and the helper is killed. */
#pragma once

#include "daemon/stream.h"

struct remote_call {
    /* Runs when the call gets a slot. It must lead to remote_call_send or remote_call_drop, now or
     * later. */
    void (*on_slot)(struct remote_call *call);
    /* Runs when the call ends, with a reply or an error. `tried` is false if the call never got a
     * slot, because the queue was backing off or the client was stopping. */
    void (*on_ended)(struct remote_call *call, const struct frame *reply, const struct error *error,
                     bool tried);
    /* If this time is not 0, the call is tried even during a back-off, unless the queue has failed
     * since this time. */
    uint64_t ignores_backoff_since;

    struct remote_queue *queue;
    bool is_waiting;
    uint32_t id;     /* 0 until the call is sent. */
    uint64_t helper; /* The number of the helper that the call was sent to. */
    unsigned failures_when_sent;
    uint64_t deadline;
    struct remote_call *prev, *next;
};

enum queue_name {
    QUEUE_FETCHES,
    QUEUE_PREFETCHES,
    QUEUE_UPLOADS,
    QUEUE_LEASES,
    QUEUE_NOTES,
    QUEUE_UPKEEP,
    QUEUE_COUNT,
};

struct remote_queue {
    struct remote_client *client;
    const char *name;
    size_t slots, taken;
    uint64_t milliseconds; /* The timeout for one call. */
    struct remote_call *waiting, *running;

    uint64_t failed_at, backoff_ms; /* Of the back-off. */
    uint64_t erred_at;
    unsigned failures;
    struct error last_error; /* Cleared when a call succeeds. */
};

struct remote_client {
    uv_loop_t *loop;
    const char *program;
    const struct remote_config *remote;
    struct remote_queue queues[QUEUE_COUNT];
    /* Runs when the client has had no calls for a while and is not backing off. May stop the
     * client. */
    void (*on_idle)(struct remote_client *client);
    void (*on_stopped)(struct remote_client *client); /* May free the client. */

    struct helper *helper;
    uint64_t helpers; /* How many helpers have been started, and so the current one's number. */
    uv_timer_t timer;
    uint32_t last_id;
    bool idle, stopping;
};

/* The caller sets the first three members and the two callbacks. */
void remote_client_start(struct remote_client *client);
void remote_client_stop(struct remote_client *client);

void remote_call_start(struct remote_call *call, struct remote_queue *queue);
void remote_call_send(struct remote_call *call, const struct remote_request *message);

/* Puts the call first in its queue, if it is still waiting. */
void remote_call_hasten(struct remote_call *call);

/* Ends a call and frees its slot, with no callback. */
void remote_call_drop(struct remote_call *call);

/* Returns the milliseconds that are left of the queue's back-off. */
uint64_t remote_queue_backoff(const struct remote_queue *queue);

bool remote_queue_has_just_failed(const struct remote_queue *queue);

/* Copies a call's reply to the arena. The reply is empty if `frame` is NULL. Unless `packed` is
 * NULL, this also decodes the reply's entry, and returns true if there is one. */
bool remote_reply_decode(struct arena *arena, const struct frame *frame, struct remote_reply *reply,
                         struct packed_entry *packed, struct artifact *artifact);
