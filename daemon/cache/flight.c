#include "daemon/cache/flight.h"

#include "daemon/cache/cache.h"
#include "daemon/cache/remote/fleet.h"
#include "daemon/cache/remote/upload.h"
#include "daemon/state/insert.h"
#include "lib/base/clock.h"
#include "lib/base/linked_list.h"
#include "lib/base/memory.h"
#include "lib/base/table.h"

#include <assert.h>
#include <stdlib.h>

/* How long a client may keep a worker waiting for one file. */
#define FILE_REPLY_MILLISECONDS 5000

/* A flight gives up after its worker has been killed from outside this many times. Its clients then
 * try a private daemon, which may be safe from whatever killed the workers. */
#define MAX_KILLS 3

struct flight {
    struct cache *cache;
    struct hash identity;
    uid_t owner;
    struct peer_request *waiters;
    /* The first waiter, from the start of a compile until that waiter leaves. */
    struct peer_request *leader;
    struct pool_job job;
    bool leased; /* The leader runs the job itself, and `job` is never given to the pool. */
    /* Runs while the flight is in the cache's `awaiting_file` list, or while a lease is held. */
    uv_timer_t deadline;
    unsigned kills;      /* For a lease: how many holders have ended with nothing to store. */
    size_t holder_bytes; /* How much of its next message the holder had sent, when last checked. */
    const char *name;
    bool may_hold_entries;   /* Other entries may go into the job's result. */
    uint64_t since, started; /* In microseconds. */
    struct fleet_lease *fleet;
    enum fleet_event turn; /* The job runs only while this is FLEET_RUN. */
    bool has_run;          /* The job has ended by itself at least once, if only with an error. */

    /* These members are set once the job's result arrives. The flight keeps its own copy of the
     * submission, because any waiter may leave. */
    bool completing;
    struct arena arena;
    struct submission submission;
    struct scope scope;
    struct job_result result;
    struct insert insert;

    struct table_link link;
    struct flight *older, *newer;
    struct flight *prev, *next;
};

static bool is_awaiting_file(const struct flight *flight)
{
    return flight->prev;
}

static void awaiting_file_end(struct flight *flight)
{
    if (!is_awaiting_file(flight))
        return;
    LINKED_REMOVE(flight->cache->awaiting_file, flight);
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
    fleet_lease_end(flight->fleet, flight->has_run);
    table_remove(&flight->cache->flights_by_identity, &flight->link);
    LINKED_REMOVE_BY(flight->cache->flights, flight, older, newer);
    uv_close((uv_handle_t *)&flight->deadline, on_closed);
}

static void flight_start(struct flight *flight);

/* Cancels the compile, and starts another if any request is still waiting. If the leader still owes
 * a file reply, the restart waits for that reply. A file reply does not name its file, so the next
 * worker would mistake it for the answer to its own request. */
static void flight_restart(struct flight *flight)
{
    if (!flight->leased)
        pool_cancel(&flight->cache->pool, &flight->job);
    if (is_awaiting_file(flight) && flight->leader)
        return;
    awaiting_file_end(flight);
    flight->leader = NULL;
    while (flight->turn == FLEET_FINISHED && flight->waiters) {
        struct peer_request *request = flight->waiters;
        LINKED_REMOVE(flight->waiters, request);
        request->retry(request);
    }
    if (!flight->waiters)
        flight_end(flight);
    else if (flight->turn == FLEET_RUN)
        flight_start(flight);
}

static void on_fleet_event(void *context, enum fleet_event event)
{
    struct flight *flight = context;
    if (flight->completing || event == flight->turn)
        return;
    flight->turn = event;
    flight_restart(flight);
}

static struct peer_request *waiter_take(struct flight *flight, struct peer_request *request)
{
    assert(flight->waiters);
    LINKED_REMOVE(flight->waiters, request);
    if (flight->leader == request)
        flight->leader = NULL;
    return request;
}

static const struct submission *on_start(struct pool_job *job)
{
    struct flight *flight = CONTAINER_OF(job, struct flight, job);
    if (!flight->started)
        metrics_observe(&flight->cache->state.metrics, LATENCY_QUEUE, flight->since);
    flight->started = clock_microseconds();
    flight->leader = flight->waiters;
    return &flight->leader->message.as_SUBMIT;
}

/* Moves each waiter whose timeout the compile has exceeded to a flight of its own. Such a waiter
 * cannot simply be failed, because its headers may differ from the leader's. If the headers are the
 * same, separate flights let the waiters time out in parallel rather than one after another. */
static void on_progress(struct pool_job *job, uint64_t milliseconds)
{
    struct flight *flight = CONTAINER_OF(job, struct flight, job);
    struct peer_request *request;
    struct peer_request *next;
    fleet_lease_beat(flight->fleet, milliseconds, !flight->leased);
    LINKED_EACH_SAFE (flight->waiters, request, next) {
        uint64_t limit = request->message.as_SUBMIT.timeout_milliseconds;
        if (request != flight->leader && limit && milliseconds >= limit) {
            request->alone = true;
            flight_join(waiter_take(flight, request));
        }
    }
    if (!flight->waiters)
        flight_restart(flight);
}

/* The holder may only be stopped, and finish later. So it moves to a flight of its own. */
static void on_lease_expired(uv_timer_t *timer)
{
    struct flight *flight = timer->data;
    struct peer_request *holder = flight->leader;
    /* A large result holds up the renewals that are sent after it. */
    size_t before = flight->holder_bytes;
    flight->holder_bytes = holder ? holder->peer->unread(holder->peer) : 0;
    if (flight->completing || !holder || !holder->next || flight->holder_bytes > before)
        return;
    holder->alone = true;
    flight_join(waiter_take(flight, holder));
    flight_restart(flight);
}

static void flight_start(struct flight *flight)
{
    if (!flight->leased) {
        pool_submit(&flight->cache->pool, &flight->job);
        return;
    }
    on_start(&flight->job);
    uv_timer_start(&flight->deadline, on_lease_expired, LEASE_EXPIRE_MILLISECONDS,
                   LEASE_RENEW_MILLISECONDS);
    flight->leader->peer->send(flight->leader->peer, MESSAGE_LEASE, flight->leader->id, NULL);
}

static bool is_leased_to(const struct flight *flight, const struct peer *peer)
{
    return flight->leased && !flight->completing && flight->leader && flight->leader->peer == peer;
}

void flight_renew(struct cache *cache, struct peer *peer, const struct frame *frame)
{
    (void)frame;
    for (struct flight *flight = cache->flights; flight; flight = flight->newer) {
        if (!is_leased_to(flight, peer))
            continue;
        uv_timer_start(&flight->deadline, on_lease_expired, LEASE_EXPIRE_MILLISECONDS,
                       LEASE_RENEW_MILLISECONDS);
        on_progress(&flight->job, (clock_microseconds() - flight->started) / MILLISECOND);
    }
}

/* Fails the peer's requests whose compiles have not started. */
static void queued_requests_fail(struct cache *cache, const struct peer *peer,
                                 const struct error *error)
{
    for (struct flight *flight = cache->flights, *newer; flight; flight = newer) {
        newer = flight->newer;
        if (flight->leased || flight->completing || flight->job.worker || is_awaiting_file(flight))
            continue;
        struct peer_request *request;
        struct peer_request *next;
        LINKED_EACH_SAFE (flight->waiters, request, next)
            if (request->peer == peer)
                request_fail(waiter_take(flight, request), error);
        if (!flight->waiters)
            flight_restart(flight);
    }
}

/* The client may be stopped, or may have left its socket to a child of fork. Each of its queued
 * compiles would then hold a worker until the same deadline. A client that is only slow submits
 * them again. */
static void on_deadline(uv_timer_t *timer)
{
    struct flight *flight = timer->data;
    struct error error;
    error_set(&error, STATUS_RETRY, "a header took more than %d s to read",
              FILE_REPLY_MILLISECONDS / 1000);
    queued_requests_fail(flight->cache, flight->leader->peer, &error);
    request_fail(waiter_take(flight, flight->leader), &error);
    flight_restart(flight);
}

static void on_file_request(struct pool_job *job, const struct frame *frame)
{
    struct flight *flight = CONTAINER_OF(job, struct flight, job);
    struct peer_request *leader = flight->leader;
    struct file_request file_request;
    struct error error;
    if (!leader || is_awaiting_file(flight) ||
        !frame_decode(&flight->arena, frame, &file_request, &error)) {
        flight_restart(flight);
        return;
    }
    LINKED_APPEND(flight->cache->awaiting_file, flight);
    /* A private daemon needs no deadline, because its one client delays no other client. */
    if (!flight->cache->options.is_private)
        uv_timer_start(&flight->deadline, on_deadline, FILE_REPLY_MILLISECONDS, 0);
    leader->peer->send(leader->peer, MESSAGE_FILE_REQUEST, leader->id, &file_request);
}

void flight_file_reply(struct cache *cache, struct peer *peer, const struct frame *file_reply)
{
    struct flight *flight;
    LINKED_EACH (cache->awaiting_file, flight) {
        if (flight->leader->peer == peer && flight->leader->id == file_reply->id) {
            awaiting_file_end(flight);
            if (flight->job.worker)
                pool_file_reply(&flight->job, file_reply);
            else
                flight_restart(flight);
            return;
        }
    }
}

static void flight_complete(struct flight *flight)
{
    while (flight->waiters) {
        struct peer_request *request = flight->waiters;
        struct answer answer = flight->result.answer;
        answer.outcome = request == flight->leader ? OUTCOME_COMPILED : OUTCOME_JOINED;
        answer.reasons = request->reply.as_ANSWER.reasons;
        if (flight->submission.replaces) /* The client needs no copy of what it has put. */
            answer.artifact.size = 0;
        if (answer.outcome == OUTCOME_JOINED)
            stats_count(&flight->cache->state.stats, flight->owner, COUNTER_JOINED);
        request_reply(waiter_take(flight, request), MESSAGE_ANSWER, &answer);
    }
    flight_end(flight);
}

static void on_stored(struct insert *insert)
{
    struct flight *flight = CONTAINER_OF(insert, struct flight, insert);
    const struct peer_request *leader = flight->leader;
    if (leader && !hash_is_zero(insert->destination) &&
        text_is_empty(flight->result.answer.unstored))
        upload_later(leader->peer, &(struct upload){insert->packed.key, insert->query->arch},
                     insert->query->digest);
    flight_complete(flight);
}

static bool job_result_store(struct flight *flight, struct error *error)
{
    struct submission *submission = &flight->submission;
    struct answer *answer = &flight->result.answer;
    flight->insert = (struct insert){
        .state = &flight->cache->state,
        .arena = &flight->arena,
        .scope = flight->scope,
        .query = &submission->query,
        .is_exact = true,
        .packed = {.key = answer->key,
                   .manifest = answer->manifest,
                   .artifact = answer->artifact,
                   .headers = flight->result.inputs,
                   .labels = {&submission->label, flight->leader && *submission->label},
                   .origin = submission->origin,
                   .library = submission->library,
                   .provenance.arrival = ARRIVAL_OWN,
                   .replaces = submission->replaces || submission->recaches},
        .answer = answer,
        .on_done = on_stored,
        .is_derived = flight->may_hold_entries || submission->is_rebuilt,
    };
    if (flight->leader &&
        (!flight->leader->message.as_SUBMIT.background || fleet_lease_is_held(flight->fleet)))
        flight->insert.destination = upload_destination(flight->leader->peer);
    if (!packed_entry_take_request(&flight->arena, &flight->insert.packed, submission->request,
                                   error))
        return false;
    insert_start(&flight->insert);
    return true;
}

static void on_failure(struct pool_job *job, const struct error *cause)
{
    struct flight *flight = CONTAINER_OF(job, struct flight, job);
    struct error error = *cause;
    if (error.status == STATUS_RETRY && ++flight->kills >= MAX_KILLS)
        error.status = flight->cache->options.is_private ? STATUS_CRASHED : STATUS_DAEMON;
    flight->has_run |= error.status != STATUS_RETRY;
    if (error.status != STATUS_RETRY)
        stats_count(&flight->cache->state.stats, flight->owner, COUNTER_FAILURES);

    struct peer_request *request;
    struct peer_request *next;
    LINKED_EACH_SAFE (flight->waiters, request, next) {
        bool to_blame = request == flight->leader && error.status != STATUS_RETRY;
        if (to_blame || error.status == STATUS_DAEMON)
            request_fail(waiter_take(flight, request), &error);
    }
    flight_restart(flight);
}

static bool job_result_decode(struct flight *flight, const struct frame *frame, struct error *error)
{
    struct bytes submitted =
        record_encode(&flight->arena, &submission_schema, &flight->waiters->message.as_SUBMIT);
    const struct peer_request *maker = flight->leader ? flight->leader : flight->waiters;
    flight->scope = insert_scope_make(&flight->arena, &maker->peer->scope);
    return frame_decode_copy(&flight->arena, frame, &flight->result, error) &&
           record_decode(&flight->arena, &submission_schema, submitted, &flight->submission, error);
}

static enum worker_reuse on_job_result(struct pool_job *job, const struct frame *frame)
{
    struct flight *flight = CONTAINER_OF(job, struct flight, job);
    struct cache *cache = flight->cache;
    struct error error;
    if (!job_result_decode(flight, frame, &error)) {
        on_failure(job, &error);
        return WORKER_MUST_EXIT;
    }
    flight->completing = flight->has_run = true;
    awaiting_file_end(flight);
    metrics_observe(&cache->state.metrics, LATENCY_COMPILE, flight->started);

    enum worker_reuse reuse = flight->result.last      ? WORKER_MUST_EXIT
                              : flight->result.has_pch ? WORKER_HAS_PCH
                                                       : WORKER_REUSABLE;
    if (flight->result.precompiled)
        stats_count(&cache->state.stats, flight->owner, COUNTER_PRECOMPILED);
    bool failed = flight->result.answer.failure.status;
    stats_count(&cache->state.stats, flight->owner, failed ? COUNTER_FAILURES : COUNTER_COMPILES);
    if (failed || flight->submission.mode == SUBMIT_UNCACHED || !job_result_store(flight, &error))
        flight_complete(flight);
    return reuse;
}

/* A client's result is checked as an imported entry is, and must be for the query that it leased.
 */
static bool lease_result_check(struct flight *flight, struct error *error)
{
    const struct answer *answer = &flight->result.answer;
    const struct query *query = &flight->submission.query;
    struct packed_entry packed = {.key = answer->key,
                                  .manifest = answer->manifest,
                                  .artifact = answer->artifact,
                                  .headers = flight->result.inputs};
    struct unpacked_entry parts;
    return packed_entry_take_request(&flight->arena, &packed, flight->submission.request, error) &&
           packed_entry_unpack(&flight->arena, &packed, &parts, error) &&
           ((text_equal(parts.artifact.arch, query->arch) &&
             text_equal(parts.artifact.build, query->build)) ||
            FAIL(error, STATUS_INVALID, "the result is not for the job that was leased"));
}

/* Only the holder gets a result that cannot be stored. One other waiter then tries. If that one
 * stores nothing either, the job is probably at fault, and the rest run it at the same time. */
static void lease_pass_on(struct flight *flight)
{
    flight->kills++;
    while (flight->kills > 1 && flight->waiters) {
        flight->waiters->alone = true;
        flight_join(waiter_take(flight, flight->waiters));
    }
    flight_restart(flight);
}

void flight_lease_result(struct cache *cache, struct peer *peer, const struct frame *frame)
{
    struct flight *flight = cache->flights;
    while (flight && !(is_leased_to(flight, peer) && flight->leader->id == frame->id))
        flight = flight->newer;
    if (!flight)
        return;

    struct answer *answer = &flight->result.answer;
    struct error error;
    bool valid = job_result_decode(flight, frame, &error);
    bool failed = !valid || answer->failure.status;
    flight->has_run = true;
    bool storable = !failed && !*answer->unstored;
    stats_count(&cache->state.stats, flight->owner, failed ? COUNTER_FAILURES : COUNTER_COMPILES);
    metrics_observe(&cache->state.metrics, LATENCY_COMPILE, flight->started);
    if (storable && lease_result_check(flight, &error) && job_result_store(flight, &error)) {
        flight->completing = true;
        return;
    }

    struct peer_request *holder = waiter_take(flight, flight->leader);
    answer->outcome = OUTCOME_COMPILED;
    answer->reasons = holder->reply.as_ANSWER.reasons;
    if (valid && !storable)
        request_reply(holder, MESSAGE_ANSWER, answer);
    else
        request_fail(holder, &error);
    lease_pass_on(flight);
}

/* Returns the hash that decides which workers may run the request. A worker serves one user and one
 * toolchain. The hash also covers the environment, because NVRTC reads some variables only when it
 * is loaded. */
static struct hash affinity_of(struct peer_request *request, const struct request *decoded)
{
    const struct submission *submission = &request->message.as_SUBMIT;
    const char *text =
        arena_format(&request->arena, "%u %u %d %s", request->peer->user, request->owner,
                     submission->mode == SUBMIT_UNCACHED, submission->query.build);
    LIST_EACH (variable, &decoded->environment)
        if (!text_equal(variable->name, "PWD"))
            text = arena_format(&request->arena, "%s %s=%s", text, variable->name, variable->value);
    return hash_of(bytes_of_text(text));
}

static struct flight *flight_new(struct peer_request *request, struct hash identity)
{
    struct request decoded;
    struct error ignored; /* The worker reports a request that does not decode. */
    if (!record_decode(&request->arena, &request_schema, request->message.as_SUBMIT.request,
                       &decoded, &ignored))
        decoded = (struct request){.name = ""};

    struct flight *flight = memory_new(sizeof *flight);
    flight->cache = request->cache;
    flight->identity = identity;
    flight->owner = request->owner;
    flight->leased = request->message.as_SUBMIT.mode == SUBMIT_LEASE;
    flight->name = arena_format(&flight->arena, "%.256s", decoded.name);
    flight->may_hold_entries = request_may_hold_entries(&decoded);
    flight->since = clock_microseconds();
    flight->job = (struct pool_job){
        .affinity = affinity_of(request, &decoded),
        .user = request->peer->user,
        .background = true,
        .on_start = on_start,
        .on_progress = on_progress,
        .on_file_request = on_file_request,
        .on_job_result = on_job_result,
        .on_failure = on_failure,
    };
    uv_timer_init(request->cache->state.loop, &flight->deadline);
    flight->deadline.data = flight;
    table_add(&request->cache->flights_by_identity, &flight->link, KEY_OF(flight->identity),
              flight);
    LINKED_APPEND_BY(request->cache->flights, flight, older, newer);
    return flight;
}

/* Whether two clients are known to have different files at one path. */
static bool files_conflict(const struct peer_request *a, const struct peer_request *b)
{
    LIST_EACH (one, &a->message.as_SUBMIT.rejections)
        LIST_EACH (other, &b->message.as_SUBMIT.rejections)
            if (text_equal(one->seen.path, other->seen.path) &&
                dependencies_conflict(&one->seen, &other->seen))
                return true;
    return false;
}

/* One source may be compiled against many versions of a header at once, as an autotuner does. Each
 * version gets its own flight, with the same identity, as soon as it is known to differ. */
static struct flight *flight_find(const struct peer_request *request, struct hash identity)
{
    struct flight *flight = table_find(&request->cache->flights_by_identity, KEY_OF(identity));
    if (!flight || !request->message.as_SUBMIT.rejections.count)
        return flight;
    for (flight = request->cache->flights; flight; flight = flight->newer)
        if (hash_equal(flight->identity, identity) &&
            (!flight->waiters || !files_conflict(flight->waiters, request)))
            break;
    return flight;
}

/* The identity includes the user as well as the owner. Two trusted users may both be making a
 * shared entry, but must not share a worker. */
static struct hash identity_of(const struct peer_request *request)
{
    struct query query = request->message.as_SUBMIT.query;
    query.any_build = false;
    const uint64_t parts[] = {request->peer->user, request->alone ? (uintptr_t)request : 0,
                              request->message.as_SUBMIT.mode == SUBMIT_LEASE,
                              request->message.as_SUBMIT.recaches,
                              request->message.as_SUBMIT.is_rebuilt};
    const struct hash hashes[] = {query_identity(request->owner, &query),
                                  hash_of(bytes_of(parts, sizeof parts))};
    return hash_of(bytes_of(hashes, sizeof hashes));
}

bool flight_exists(const struct peer_request *request)
{
    return flight_find(request, identity_of(request));
}

void flight_join(struct peer_request *request)
{
    /* The job in flight may be the very one that waits for this request. */
    request->alone |= request->message.as_SUBMIT.nested && flight_exists(request);
    struct hash identity = identity_of(request);
    struct flight *flight = flight_find(request, identity);
    bool is_new = !flight;
    if (is_new)
        flight = flight_new(request, identity);
    const struct submission *submission = &request->message.as_SUBMIT;
    flight->job.background &= submission->background || submission->prefetch;
    LINKED_APPEND(flight->waiters, request);
    if (!is_new)
        return;
    flight->fleet = fleet_lease_new(request, on_fleet_event, flight);
    if (flight->leased && fleet_lease_claim_if_slow(flight->fleet))
        flight->turn = FLEET_WAIT;
    else
        flight_start(flight);
}

void flights_prune(struct cache *cache)
{
    struct flight *flight;
    struct flight *next_flight;
    for (flight = cache->flights; flight; flight = next_flight) {
        next_flight = flight->newer;
        struct peer_request *request;
        struct peer_request *next;
        LINKED_EACH_SAFE (flight->waiters, request, next)
            if (request->cancelled)
                request_free(waiter_take(flight, request));

        /* A compile needs no leader once it has all of its files. If the worker asks for another
         * file, on_file_request restarts the flight. */
        bool needs_leader = (flight->leased || is_awaiting_file(flight)) && !flight->leader;
        if (!flight->completing && (needs_leader || !flight->waiters))
            flight_restart(flight);
    }
}

void flights_describe(const struct cache *cache, const struct peer *peer, struct arena *arena,
                      struct daemon_status *state)
{
    uint64_t now = clock_microseconds();
    for (const struct flight *flight = cache->flights; flight; flight = flight->newer) {
        bool own = flight->job.user == peer->user;
        if (!own && !peer->is_admin)
            continue;
        struct compile_status compile_status = {
            .name = own ? flight->name : arena_format(arena, "(of uid %u)", flight->job.user),
            .arch = flight->waiters ? flight->waiters->message.as_SUBMIT.query.arch : "",
            .milliseconds = (now - flight->since) / MILLISECOND,
            .worker = pool_job_pid(&flight->job),
        };
        for (const struct peer_request *request = flight->waiters; request; request = request->next)
            compile_status.waiters++;
        LIST_PUSH(arena, &state->compiles, compile_status);
        state->compiling++;
        state->waiting += compile_status.waiters;
    }
}
