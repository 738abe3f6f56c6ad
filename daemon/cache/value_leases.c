#include "daemon/cache/value_leases.h"

#include "lib/base/linked_list.h"
#include "lib/base/memory.h"

#include <stdlib.h>

/* A peer's further misses get no lease, so that one that never puts takes bounded memory. */
#define MAX_LEASES 1024

struct value_lease {
    struct cache *cache;
    struct hash identity;
    struct peer *peer;
    uint64_t holder;
    uv_timer_t deadline;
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
    free(CONTAINER_OF(handle, struct value_lease, deadline));
}

/* The waiters search again. If the lease passes on, the first that misses takes it. Otherwise none
 * waits again, so that holders who never put do not make a queue. */
static void lease_end(struct value_lease *lease, bool passes_on)
{
    table_remove(&lease->cache->value_leases_by_identity, &lease->link);
    LINKED_REMOVE(lease->cache->value_leases, lease);
    lease->peer->value_leases--;
    while (lease->waiters) {
        struct peer_request *request = lease->waiters;
        LINKED_REMOVE(lease->waiters, request);
        if (!passes_on)
            request->message.as_SUBMIT.timeout_milliseconds = 0;
        lease->resume(request);
    }
    uv_close((uv_handle_t *)&lease->deadline, on_closed);
}

static void on_deadline(uv_timer_t *timer)
{
    lease_end(CONTAINER_OF(timer, struct value_lease, deadline), false);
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
    uv_timer_init(cache->state.loop, &lease->deadline);
    uv_timer_start(&lease->deadline, on_deadline, submission->timeout_milliseconds, 0);
    return false;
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
        LINKED_EACH_SAFE (lease->waiters, request, next) {
            if (request->cancelled) {
                LINKED_REMOVE(lease->waiters, request);
                request_free(request);
            }
        }
        if (lease->peer == leaver)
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
