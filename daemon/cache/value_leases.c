#include "daemon/cache/value_leases.h"

#include "daemon/cache/remote/fleet.h"
#include "lib/base/linked_list.h"
#include "lib/base/memory.h"

#include <stdlib.h>

/* A peer's further misses get no lease, so that one that never puts takes bounded memory. */
#define MAX_LEASES 1024

/* A shorter lease is for this machine alone. */
#define FLEET_MILLISECONDS 10000
#define BEAT_MILLISECONDS 500

struct value_lease {
    struct cache *cache;
    struct hash identity;
    struct peer *peer;
    uint64_t holder;
    uv_timer_t timer;
    uint64_t since, milliseconds;
    struct fleet_lease *fleet;
    bool awaits_fleet; /* The holder has not been answered, and is among the waiters. */
    struct peer_request *waiters;
    void (*resume)(struct peer_request *request);
    struct table_link link;
    struct value_lease *prev, *next;
};

static struct hash identity_of(const struct peer_request *request, const struct query *query)
{
    return query_identity(request->owner,
                          &(struct query){query->digest, query->arch, query->build, .label = ""});
}

static void on_closed(uv_handle_t *handle)
{
    free(CONTAINER_OF(handle, struct value_lease, timer));
}

/* The waiters search again. If the lease passes on, the first that misses takes it. Otherwise none
 * waits again, so that holders who never put do not make a queue. */
static void lease_end(struct value_lease *lease, bool passes_on)
{
    table_remove(&lease->cache->value_leases_by_identity, &lease->link);
    LINKED_REMOVE(lease->cache->value_leases, lease);
    lease->peer->value_leases--;
    fleet_lease_end(lease->fleet, !passes_on && !lease->awaits_fleet);
    while (lease->waiters) {
        struct peer_request *request = lease->waiters;
        LINKED_REMOVE(lease->waiters, request);
        if (!passes_on)
            request->message.as_SUBMIT.timeout_milliseconds = 0;
        lease->resume(request);
    }
    uv_close((uv_handle_t *)&lease->timer, on_closed);
}

static void on_timer(uv_timer_t *timer)
{
    struct value_lease *lease = CONTAINER_OF(timer, struct value_lease, timer);
    uint64_t age = uv_now(timer->loop) - lease->since;
    if (age >= lease->milliseconds) {
        lease_end(lease, false);
        return;
    }
    if (!lease->awaits_fleet)
        fleet_lease_beat(lease->fleet, age, false);
    uint64_t left = lease->milliseconds - age;
    uv_timer_start(timer, on_timer,
                   lease->fleet && left > BEAT_MILLISECONDS ? BEAT_MILLISECONDS : left, 0);
}

/* Once it is this machine's turn, the holder searches again, misses, and is answered. */
static void on_fleet_event(void *context, enum fleet_event event)
{
    struct value_lease *lease = context;
    if (event == FLEET_WAIT)
        return;
    struct peer_request *request;
    struct peer_request *next;
    LINKED_EACH_SAFE (lease->waiters, request, next) {
        if (event == FLEET_RUN && request->message.as_SUBMIT.holder != lease->holder)
            continue;
        LINKED_REMOVE(lease->waiters, request);
        (event == FLEET_RUN ? lease->resume : request->retry)(request);
    }
    if (event == FLEET_FINISHED) {
        lease_end(lease, true);
        return;
    }
    lease->awaits_fleet = false;
    lease->since = uv_now(lease->timer.loop);
}

bool value_lease_await(struct peer_request *request, void (*resume)(struct peer_request *request))
{
    const struct submission *submission = &request->message.as_SUBMIT;
    struct cache *cache = request->cache;
    struct hash identity = identity_of(request, &submission->query);
    struct value_lease *lease = table_find(&cache->value_leases_by_identity, KEY_OF(identity));
    if (!submission->timeout_milliseconds || (lease && lease->holder == submission->holder))
        return false;
    if (lease && request_park(request))
        LINKED_APPEND(lease->waiters, request);
    if (lease || request->peer->value_leases == MAX_LEASES)
        return lease;

    lease = memory_new(sizeof *lease);
    *lease =
        (struct value_lease){cache, identity, request->peer, submission->holder, .resume = resume};
    request->peer->value_leases++;
    table_add(&cache->value_leases_by_identity, &lease->link, KEY_OF(lease->identity), lease);
    LINKED_APPEND(cache->value_leases, lease);
    lease->since = uv_now(cache->state.loop);
    lease->milliseconds = submission->timeout_milliseconds;
    if (lease->milliseconds >= FLEET_MILLISECONDS && request->parked)
        lease->fleet = fleet_lease_new(request, on_fleet_event, lease);
    lease->awaits_fleet = fleet_lease_claim_if_slow(lease->fleet);
    if (lease->awaits_fleet)
        LINKED_APPEND(lease->waiters, request);
    uv_timer_init(cache->state.loop, &lease->timer);
    uv_timer_start(&lease->timer, on_timer, 0, 0);
    return lease->awaits_fleet;
}

void value_lease_end(struct peer_request *request)
{
    struct hash identity = identity_of(request, &request->message.as_END_LEASE);
    struct value_lease *lease =
        table_find(&request->cache->value_leases_by_identity, KEY_OF(identity));
    if (lease)
        lease_end(lease, false);
    request_reply(request, MESSAGE_DONE, NULL);
}

void value_leases_prune(struct cache *cache, const struct peer *leaver)
{
    struct value_lease *lease;
    struct value_lease *next_lease;
    LINKED_EACH_SAFE (cache->value_leases, lease, next_lease) {
        struct peer_request *request;
        struct peer_request *next;
        bool has_left = lease->peer == leaver;
        LINKED_EACH_SAFE (lease->waiters, request, next) {
            if (request->cancelled) {
                has_left |= request->message.as_SUBMIT.holder == lease->holder;
                LINKED_REMOVE(lease->waiters, request);
                request_free(request);
            }
        }
        if (has_left)
            lease_end(lease, true);
    }
}

size_t value_leases_waiters(const struct cache *cache, const struct peer *peer)
{
    size_t count = 0;
    for (const struct value_lease *lease = cache->value_leases; lease; lease = lease->next)
        for (const struct peer_request *request = lease->waiters; request; request = request->next)
            count += peer->is_admin || request->peer->user == peer->user;
    return count;
}
