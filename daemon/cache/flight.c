#include "daemon/cache/flight.h"

#include "daemon/cache/cache.h"
#include "daemon/state/insert.h"
#include "lib/base/clock.h"
#include "lib/base/memory.h"

#include <assert.h>
#include <stdlib.h>
#include <uthash.h>
#include <utlist.h>

/* How long a client may take over one file while it holds up a worker. */
#define SUPPLY_MILLISECONDS 5000

/* How often a compile starts again because its worker was killed from outside. After that its
 * clients try a private daemon, which may be out of the killer's reach. */
#define MOST_KILLS 3

struct flight {
    struct cache *cache;
    struct hash identity;
    uid_t owner;
    struct call *waiters;
    struct call *supplier; /* The first waiter, from the start of a compile until it leaves. */
    struct order order;
    uv_timer_t deadline; /* Runs while the flight is in the cache's `supplying` list. */
    unsigned kills;
    const char *name;
    uint64_t since, started; /* In microseconds. */

    /* From the product on. The flight keeps its own submission, since any waiter may leave. */
    bool landing;
    struct arena arena;
    struct submission submission;
    struct product product;
    struct arrival arrival;

    UT_hash_handle hh;
    struct flight *prev, *next;
};

static bool is_supplying(const struct flight *flight)
{
    return flight->prev;
}

static void supplying_end(struct flight *flight)
{
    if (!is_supplying(flight))
        return;
    DL_DELETE(flight->cache->supplying, flight);
    flight->prev = NULL;
    uv_timer_stop(&flight->deadline);
}

static void on_closed(uv_handle_t *handle)
{
    struct flight *flight = handle->data;
    arena_release(&flight->arena);
    free(flight);
}

static void flight_end(struct flight *flight)
{
    HASH_DEL(flight->cache->flights, flight);
    uv_close((uv_handle_t *)&flight->deadline, on_closed);
}

/* Drops whatever compile is under way, and starts another if anybody is still waiting. A supply
 * does not say which file it is, so one that is still owed must come first, or the next worker
 * would take it for the file that it asked for. */
static void flight_restart(struct flight *flight)
{
    pool_cancel(&flight->cache->pool, &flight->order);
    if (is_supplying(flight) && flight->supplier)
        return;
    supplying_end(flight);
    flight->supplier = NULL;
    if (flight->waiters)
        pool_submit(&flight->cache->pool, &flight->order);
    else
        flight_end(flight);
}

static struct call *waiter_take(struct flight *flight, struct call *call)
{
    assert(flight->waiters);
    DL_DELETE(flight->waiters, call);
    if (flight->supplier == call)
        flight->supplier = NULL;
    return call;
}

static const struct submission *on_start(struct order *order)
{
    struct flight *flight = CONTAINER_OF(order, struct flight, order);
    if (!flight->started)
        metrics_observe(&flight->cache->state.metrics, LATENCY_QUEUE, flight->since);
    flight->started = clock_microseconds();
    flight->supplier = flight->waiters;
    return &flight->supplier->request.as_SUBMIT;
}

/* A waiter whose time limit the compile has passed may have other headers, and so cannot be failed.
 * Each compiles alone, so that if they have not, they time out side by side rather than in turn. */
static void on_progress(struct order *order, uint64_t milliseconds)
{
    struct flight *flight = CONTAINER_OF(order, struct flight, order);
    struct call *call;
    struct call *next;
    DL_FOREACH_SAFE (flight->waiters, call, next) {
        uint64_t limit = call->request.as_SUBMIT.timeout_milliseconds;
        if (call != flight->supplier && limit && milliseconds >= limit) {
            call->alone = true;
            flight_join(waiter_take(flight, call));
        }
    }
    if (!flight->waiters)
        flight_restart(flight);
}

static void on_deadline(uv_timer_t *timer)
{
    struct flight *flight = timer->data;
    struct error error;
    error_set(&error, STATUS_RETRY, "a header took more than %d s to read",
              SUPPLY_MILLISECONDS / 1000);
    call_fail(waiter_take(flight, flight->supplier), &error);
    flight_restart(flight);
}

static void on_ask(struct order *order, const struct frame *frame)
{
    struct flight *flight = CONTAINER_OF(order, struct flight, order);
    struct call *supplier = flight->supplier;
    struct ask ask;
    struct error error;
    if (!supplier || is_supplying(flight) || !frame_decode(&flight->arena, frame, &ask, &error)) {
        flight_restart(flight);
        return;
    }
    DL_APPEND(flight->cache->supplying, flight);
    if (!flight->cache->options
             .is_private) /* A private daemon's one client holds up nobody else. */
        uv_timer_start(&flight->deadline, on_deadline, SUPPLY_MILLISECONDS, 0);
    supplier->peer->send(supplier->peer, MESSAGE_ASK, supplier->id, &ask);
}

void flight_supply(struct cache *cache, struct peer *peer, const struct frame *supply)
{
    struct flight *flight;
    DL_FOREACH (cache->supplying, flight) {
        if (flight->supplier->peer == peer && flight->supplier->id == supply->id) {
            supplying_end(flight);
            if (flight->order.worker)
                pool_supply(&flight->order, supply);
            else
                flight_restart(flight);
            return;
        }
    }
}

static void flight_land(struct flight *flight)
{
    while (flight->waiters) {
        struct call *call = flight->waiters;
        struct answer answer = flight->product.answer;
        answer.outcome = call == flight->supplier ? OUTCOME_COMPILED : OUTCOME_JOINED;
        answer.reasons = call->reply.as_ANSWER.reasons;
        if (answer.outcome == OUTCOME_JOINED)
            ledger_count(&flight->cache->state.ledger, flight->owner, COUNTER_JOINED);
        call_reply(waiter_take(flight, call), MESSAGE_ANSWER, &answer);
    }
    flight_end(flight);
}

static void on_stored(struct arrival *arrival)
{
    struct flight *flight = CONTAINER_OF(arrival, struct flight, arrival);
    const struct call *supplier = flight->supplier;
    if (supplier && !supplier->request.as_SUBMIT.background &&
        text_is_empty(flight->product.answer.unstored))
        upload_later(supplier->peer, &(struct upload){arrival->parcel.key, arrival->query->arch});
    flight_land(flight);
}

static bool product_keep(struct flight *flight, struct error *error)
{
    struct submission *submission = &flight->submission;
    struct answer *answer = &flight->product.answer;
    flight->arrival = (struct arrival){
        .state = &flight->cache->state,
        .arena = &flight->arena,
        .owner = flight->owner,
        .query = &submission->query,
        .is_exact = true,
        .parcel = {.key = answer->key,
                   .manifest = answer->manifest,
                   .artifact = answer->artifact,
                   .headers = flight->product.inputs,
                   .labels = {&submission->label, flight->supplier && *submission->label},
                   .leftovers = {&submission->label, submission->leftover},
                   .origin = submission->origin,
                   .library = submission->library},
        .answer = answer,
        .on_done = on_stored,
    };
    if (!parcel_take_request(&flight->arena, &flight->arrival.parcel, submission->request, error))
        return false;
    arrival_start(&flight->arrival);
    return true;
}

static void on_failure(struct order *order, const struct error *cause)
{
    struct flight *flight = CONTAINER_OF(order, struct flight, order);
    struct error error = *cause;
    if (error.status == STATUS_RETRY && ++flight->kills >= MOST_KILLS)
        error.status = flight->cache->options.is_private ? STATUS_CRASHED : STATUS_DAEMON;
    if (error.status != STATUS_RETRY)
        ledger_count(&flight->cache->state.ledger, flight->owner, COUNTER_FAILURES);

    struct call *call;
    struct call *next;
    DL_FOREACH_SAFE (flight->waiters, call, next) {
        bool to_blame = call == flight->supplier && error.status != STATUS_RETRY;
        if (to_blame || error.status == STATUS_DAEMON)
            call_fail(waiter_take(flight, call), &error);
    }
    flight_restart(flight);
}

static enum worker_fate on_product(struct order *order, const struct frame *frame)
{
    struct flight *flight = CONTAINER_OF(order, struct flight, order);
    struct cache *cache = flight->cache;
    struct bytes submitted =
        record_encode(&flight->arena, &submission_schema, &flight->waiters->request.as_SUBMIT);
    struct error error;
    if (!frame_decode_copy(&flight->arena, frame, &flight->product, &error) ||
        !record_decode(&flight->arena, &submission_schema, submitted, &flight->submission,
                       &error)) {
        on_failure(order, &error);
        return WORKER_SPENT;
    }
    flight->landing = true;
    supplying_end(flight);
    metrics_observe(&cache->state.metrics, LATENCY_COMPILE, flight->started);

    enum worker_fate fate = flight->product.last       ? WORKER_SPENT
                            : flight->product.precious ? WORKER_PRECIOUS
                                                       : WORKER_REUSABLE;
    if (flight->product.precompiled)
        ledger_count(&cache->state.ledger, flight->owner, COUNTER_PRECOMPILED);
    bool failed = flight->product.answer.failure.status;
    ledger_count(&cache->state.ledger, flight->owner, failed ? COUNTER_FAILURES : COUNTER_COMPILES);
    if (failed || flight->submission.mode == SUBMIT_UNCACHED || !product_keep(flight, &error))
        flight_land(flight);
    return fate;
}

/* A worker serves one user and one toolchain. NVRTC reads some variables only as it is loaded, so
 * those count too. */
static struct hash affinity_of(struct call *call, const struct request *request)
{
    const struct submission *submission = &call->request.as_SUBMIT;
    const char *text = arena_format(&call->arena, "%u %u %d %s", call->peer->user, call->owner,
                                    submission->mode == SUBMIT_UNCACHED, submission->query.build);
    LIST_EACH (variable, &request->environment)
        if (!text_equal(variable->name, "PWD"))
            text = arena_format(&call->arena, "%s %s=%s", text, variable->name, variable->value);
    return hash_of(bytes_of_text(text));
}

static struct flight *flight_new(struct call *call, struct hash identity)
{
    struct request request;
    struct error ignored; /* The worker reports it. */
    if (!record_decode(&call->arena, &request_schema, call->request.as_SUBMIT.request, &request,
                       &ignored))
        request = (struct request){.name = ""};

    struct flight *flight = memory_new(sizeof *flight);
    flight->cache = call->cache;
    flight->identity = identity;
    flight->owner = call->owner;
    flight->name = arena_format(&flight->arena, "%.256s", request.name);
    flight->since = clock_microseconds();
    flight->order = (struct order){
        .affinity = affinity_of(call, &request),
        .user = call->peer->user,
        .background = true,
        .on_start = on_start,
        .on_progress = on_progress,
        .on_ask = on_ask,
        .on_product = on_product,
        .on_failure = on_failure,
    };
    uv_timer_init(call->cache->state.loop, &flight->deadline);
    flight->deadline.data = flight;
    HASH_ADD(hh, call->cache->flights, identity, sizeof identity, flight);
    pool_submit(&call->cache->pool, &flight->order);
    return flight;
}

/* Whether two clients are known to have different files at one path. */
static bool files_conflict(const struct call *a, const struct call *b)
{
    LIST_EACH (one, &a->request.as_SUBMIT.rejections)
        LIST_EACH (other, &b->request.as_SUBMIT.rejections)
            if (text_equal(one->seen.path, other->seen.path) &&
                !dependency_agrees(&one->seen, &other->seen))
                return true;
    return false;
}

/* One source may be compiled against many versions of a header at once, as by an autotuner. Each
 * gets a flight of its own, with the same identity, as soon as it is known to differ. */
static struct flight *flight_find(const struct call *call, struct hash identity)
{
    struct flight *flight;
    HASH_FIND(hh, call->cache->flights, &identity, sizeof identity, flight);
    if (!flight || !call->request.as_SUBMIT.rejections.count)
        return flight;
    for (flight = call->cache->flights; flight; flight = flight->hh.next)
        if (hash_equal(flight->identity, identity) &&
            (!flight->waiters || !files_conflict(flight->waiters, call)))
            break;
    return flight;
}

/* Two trusted users may both be making a shared entry, but must not meet in one worker. */
static struct hash identity_of(const struct call *call)
{
    struct query query = call->request.as_SUBMIT.query;
    query.any_build = false;
    const uint64_t parts[] = {call->peer->user, call->alone ? (uintptr_t)call : 0};
    const struct hash hashes[] = {query_identity(call->owner, &query),
                                  hash_of(bytes_of(parts, sizeof parts))};
    return hash_of(bytes_of(hashes, sizeof hashes));
}

bool flight_exists(const struct call *call)
{
    return flight_find(call, identity_of(call));
}

void flight_join(struct call *call)
{
    struct hash identity = identity_of(call);
    struct flight *flight = flight_find(call, identity);
    if (!flight)
        flight = flight_new(call, identity);
    flight->order.background &= call->request.as_SUBMIT.background;
    DL_APPEND(flight->waiters, call);
}

void flights_prune(struct cache *cache)
{
    struct flight *flight;
    struct flight *next_flight;
    HASH_ITER (hh, cache->flights, flight, next_flight) {
        struct call *call;
        struct call *next;
        DL_FOREACH_SAFE (flight->waiters, call, next)
            if (call->cancelled)
                call_free(waiter_take(flight, call));

        /* A compile that has all of its files needs no supplier. on_ask sees to the others. */
        bool stranded = is_supplying(flight) && !flight->supplier;
        if (!flight->landing && (stranded || !flight->waiters))
            flight_restart(flight);
    }
}

void flights_describe(const struct cache *cache, const struct peer *peer, struct arena *arena,
                      struct state *state)
{
    uint64_t now = clock_microseconds();
    for (const struct flight *flight = cache->flights; flight; flight = flight->hh.next) {
        bool own = flight->order.user == peer->user;
        if (!own && !peer->is_admin)
            continue;
        struct activity activity = {
            .name = own ? flight->name : arena_format(arena, "(of uid %u)", flight->order.user),
            .arch = flight->waiters ? flight->waiters->request.as_SUBMIT.query.arch : "",
            .milliseconds = (now - flight->since) / MILLISECOND,
            .worker = order_pid(&flight->order),
        };
        for (const struct call *call = flight->waiters; call; call = call->next)
            activity.waiters++;
        LIST_PUSH(arena, &state->compiles, activity);
        state->compiling++;
        state->waiting += activity.waiters;
    }
}
