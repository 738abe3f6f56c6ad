#include "daemon/cache/remote_tier.h"

#include "daemon/pool/remote_client.h"
#include "daemon/state/insert.h"
#include "lib/base/clock.h"
#include "lib/base/memory.h"

#include <stdlib.h>
#include <uthash.h>
#include <utlist.h>

#define MOST_UPLOADS 100000

struct tier {
    struct tiers *tiers;
    struct hash identity;
    size_t holders;
    bool stopped;
    struct arena arena;
    struct site site;
    struct courier courier;
    struct tier *prev, *next;
};

struct fetch {
    struct trip trip;
    struct tiers *tiers;
    struct hash identity;
    fetch_callback *on_done;
    struct call *waiters; /* The first one's submission is the errand. */
    uint64_t since;
    struct arena arena;
    struct answer answer;
    struct arrival arrival;
    UT_hash_handle hh;
};

struct delivery {
    struct trip trip;
    struct tiers *tiers;
    struct call *call; /* NULL if nobody waits. */
    struct scope scope;
    struct hash key;
    char arch[sizeof "compute_1000a"];
};

/* A delivery's entry, on its way from the store to the helper. */
struct load {
    struct task task;
    struct delivery *delivery;
    struct arena arena;
    struct bytes parcel;
};

/* A tier outlives its last peer while its courier has work, or a failure to remember. */
static void tier_settle(struct tier *tier)
{
    if (tier->holders)
        return;
    if (tier->stopped) {
        DL_DELETE(tier->tiers->list, tier);
        arena_release(&tier->arena);
        free(tier);
    } else if (tier->courier.idle) {
        courier_stop(&tier->courier);
    }
}

static void on_courier_stopped(struct courier *courier)
{
    struct tier *tier = CONTAINER_OF(courier, struct tier, courier);
    tier->stopped = true;
    tier_settle(tier);
}

static void on_courier_idle(struct courier *courier)
{
    tier_settle(CONTAINER_OF(courier, struct tier, courier));
}

static struct tier *tier_new(struct tiers *tiers, struct bytes site)
{
    struct tier *tier = memory_new(sizeof *tier);
    struct error ignored;
    tier->tiers = tiers;
    tier->identity = hash_of(site);
    record_decode(&tier->arena, &site_schema, arena_copy(&tier->arena, site), &tier->site,
                  &ignored);
    tier->courier = (struct courier){tiers->state->loop, tiers->program, &tier->site,
                                     .on_idle = on_courier_idle, .on_stopped = on_courier_stopped};
    courier_start(&tier->courier);
    DL_APPEND(tiers->list, tier);
    return tier;
}

struct tier *tier_hold(struct tiers *tiers, const struct site *site)
{
    if (text_is_empty(site->address))
        return NULL;
    struct arena arena = {0};
    struct bytes encoded = record_encode(&arena, &site_schema, site);
    struct hash identity = hash_of(encoded);
    struct tier *tier = tiers->list;
    while (tier && (tier->courier.stopping || !hash_equal(tier->identity, identity)))
        tier = tier->next;
    if (!tier)
        tier = tier_new(tiers, encoded);
    tier->holders++;
    arena_release(&arena);
    return tier;
}

void tier_drop(struct tier *tier)
{
    if (tier && --tier->holders == 0)
        tier_settle(tier);
}

void tier_describe(const struct tier *tier, struct state *state)
{
    if (!tier)
        return;
    const struct courier *courier = &tier->courier;
    const struct error *trouble =
        courier->fetches.trouble.status ? &courier->fetches.trouble : &courier->uploads.trouble;
    state->remote = tier->site.address;
    state->remote_trouble = trouble->status ? trouble->text : "";
}

void tiers_start(struct tiers *tiers, struct cache_state *state, const char *program,
                 bool shared_only)
{
    *tiers = (struct tiers){state, program, shared_only};
}

void tiers_stop(struct tiers *tiers)
{
    for (struct tier *tier = tiers->list; tier; tier = tier->next)
        courier_stop(&tier->courier);
}

/* Fetching. */

static struct errand errand_of(const struct call *call)
{
    const struct submission *submission = &call->request.as_SUBMIT;
    return (struct errand){submission->query, submission->rejections, submission->compatible};
}

static void fetch_end(struct fetch *fetch, const struct error *error)
{
    HASH_DEL(fetch->tiers->fetches, fetch);
    while (fetch->waiters) {
        struct call *call = fetch->waiters;
        DL_DELETE(fetch->waiters, call);
        if (error && error->status)
            LIST_PUSH(&call->arena, &call->search.remarks,
                      {"remote", arena_text(&call->arena, error->text)});
        LIST_EACH (reason, &fetch->answer.reasons)
            LIST_PUSH(
                &call->arena, &call->search.remarks,
                {arena_text(&call->arena, reason->name), arena_text(&call->arena, reason->value)});
        fetch->on_done(call, fetch->answer.outcome ? &fetch->answer : NULL);
    }
    arena_release(&fetch->arena);
    free(fetch);
}

static void on_fetch_stored(struct arrival *arrival)
{
    fetch_end(CONTAINER_OF(arrival, struct fetch, arrival), NULL);
}

static void on_fetch_seated(struct trip *trip)
{
    struct fetch *fetch = CONTAINER_OF(trip, struct fetch, trip);
    struct errand errand = errand_of(fetch->waiters);
    fetch->since = clock_microseconds();
    trip_send(trip, &errand);
}

static void on_fetch_ended(struct trip *trip, const struct frame *reply, const struct error *error,
                           bool tried)
{
    struct fetch *fetch = CONTAINER_OF(trip, struct fetch, trip);
    struct cache_state *state = fetch->tiers->state;
    const struct call *first = fetch->waiters;
    const struct submission *submission = &first->request.as_SUBMIT;
    if (tried)
        metrics_observe(&state->metrics, LATENCY_REMOTE, fetch->since);
    if (tried && error)
        ledger_count(&state->ledger, first->owner, COUNTER_REMOTE_ERRORS);

    struct parcel parcel;
    struct artifact artifact;
    struct error ignored; /* The helper has checked it. */
    if (reply && reply->type == MESSAGE_ANSWER)
        frame_decode_copy(&fetch->arena, reply, &fetch->answer, &ignored);
    if (!reply || reply->type != MESSAGE_PARCEL ||
        !frame_decode_copy(&fetch->arena, reply, &parcel, &ignored) ||
        !record_decode(&fetch->arena, &artifact_schema, parcel.artifact, &artifact, &ignored)) {
        fetch_end(fetch, error);
        return;
    }
    fetch->answer =
        (struct answer){OUTCOME_REMOTE, parcel.key, parcel.artifact, parcel.manifest,
                        .foreign = build_is_foreign(artifact.build, &submission->query)};
    parcel.origin = submission->origin;
    parcel.library = fetch->answer.foreign ? "" : submission->library;
    fetch->arrival = (struct arrival){
        state,  &fetch->arena,  first->owner,   &submission->query, !submission->compatible,
        parcel, &fetch->answer, on_fetch_stored};
    if (submission->mode == SUBMIT_EXPLAIN)
        fetch_end(fetch, NULL);
    else
        arrival_start(&fetch->arrival);
}

void fetch_begin(struct call *call, fetch_callback *on_done)
{
    if (!call_park(call))
        return;
    struct tier *tier = call->peer->tier;
    struct errand errand = errand_of(call);
    const uint64_t parts[] = {call->owner, call->request.as_SUBMIT.mode == SUBMIT_EXPLAIN};
    const struct hash hashes[] = {tier->identity, hash_of(bytes_of(parts, sizeof parts)),
                                  hash_of(record_encode(&call->arena, &errand_schema, &errand))};
    struct hash identity = hash_of(bytes_of(hashes, sizeof hashes));

    struct fetch *fetch;
    HASH_FIND(hh, tier->tiers->fetches, &identity, sizeof identity, fetch);
    if (!fetch) {
        fetch = memory_new(sizeof *fetch);
        *fetch = (struct fetch){{on_fetch_seated, on_fetch_ended}, tier->tiers, identity, on_done};
        HASH_ADD(hh, tier->tiers->fetches, identity, sizeof identity, fetch);
        trip_start(&fetch->trip, &tier->courier.fetches);
    }
    /* A cached-only request has no other way to its kernel, so it tries even during a back-off. */
    if (call->request.as_SUBMIT.mode == SUBMIT_CACHED_ONLY)
        fetch->trip.insists_since = uv_now(tier->tiers->state->loop) + 1;
    DL_APPEND(fetch->waiters, call);
}

/* Uploading. */

static void delivery_end(struct delivery *delivery, const struct error *error)
{
    struct tiers *tiers = delivery->tiers;
    ledger_count(&tiers->state->ledger, delivery->scope.owner,
                 error ? COUNTER_FAILED_UPLOADS : COUNTER_UPLOADS);
    if (delivery->call && error)
        CALL_REFUSE(delivery->call, STATUS_IO, "%s", error->text);
    else if (delivery->call)
        call_reply(delivery->call, MESSAGE_DONE, NULL);
    free(delivery);

    if (--tiers->uploads)
        return;
    tiers->drain_milliseconds = 0;
    while (tiers->drains) {
        struct call *call = tiers->drains;
        DL_DELETE(tiers->drains, call);
        call_reply(call, MESSAGE_DONE, NULL);
    }
    if (tiers->on_drained)
        tiers->on_drained(tiers);
}

static void on_delivery_ended(struct trip *trip, const struct frame *reply,
                              const struct error *error, bool tried)
{
    (void)reply;
    (void)tried;
    delivery_end(CONTAINER_OF(trip, struct delivery, trip), error);
}

/* Labels, tags and paths mean nothing on another machine. */
static bool load_work(struct task *task, struct store *store, struct error *error)
{
    struct load *load = CONTAINER_OF(task, struct load, task);
    struct parcel parcel;
    if (!scope_pack(store, &load->arena, &load->delivery->scope,
                    &(struct pack){load->delivery->key, true}, &parcel, error))
        return false;
    parcel.labels = parcel.leftovers = parcel.tags = (struct texts){0};
    parcel.origin = parcel.library = NULL;
    load->parcel = record_encode(&load->arena, &parcel_schema, &parcel);
    return true;
}

static void on_loaded(struct task *task, const struct error *error)
{
    struct load *load = CONTAINER_OF(task, struct load, task);
    struct delivery *delivery = load->delivery;
    if (error) {
        trip_drop(&delivery->trip);
        delivery_end(delivery, error);
    } else {
        trip_send(&delivery->trip,
                  &(struct errand){.query.arch = delivery->arch, .parcel = load->parcel});
    }
    arena_release(&load->arena);
    free(load);
}

static void on_delivery_seated(struct trip *trip)
{
    struct load *load = memory_new(sizeof *load);
    *load = (struct load){{.work = load_work, .done = on_loaded},
                          CONTAINER_OF(trip, struct delivery, trip)};
    lane_submit(load->delivery->tiers->state->browser, &load->task);
}

/* False if the peer's entries are not for uploading. */
static bool delivery_start(const struct peer *peer, const struct upload *upload, struct call *call)
{
    struct tier *tier = peer->tier;
    if (!tier || tier->site.read_only ||
        (tier->tiers->shared_only && peer->scope.owner != OWNER_SHARED))
        return false;
    struct delivery *delivery = memory_new(sizeof *delivery);
    *delivery = (struct delivery){{on_delivery_seated, on_delivery_ended, call ? peer->since : 0},
                                  tier->tiers,
                                  call,
                                  call ? peer->scope : (struct scope){peer->scope.owner},
                                  upload->key};
    snprintf(delivery->arch, sizeof delivery->arch, "%s", upload->arch);
    tier->tiers->uploads++;
    if (tier->site.drain_milliseconds > tier->tiers->drain_milliseconds)
        tier->tiers->drain_milliseconds = tier->site.drain_milliseconds;
    trip_start(&delivery->trip, &tier->courier.uploads);
    return true;
}

void upload_later(const struct peer *peer, const struct upload *upload)
{
    if (peer->tier && peer->tier->tiers->uploads < MOST_UPLOADS)
        delivery_start(peer, upload, NULL);
}

void upload_begin(struct call *call)
{
    if (call_park(call) && !delivery_start(call->peer, &call->request.as_UPLOAD, call))
        call_reply(call, MESSAGE_DONE, NULL);
}

void drain_begin(struct tiers *tiers, struct call *call)
{
    if (!tiers->uploads)
        call_reply(call, MESSAGE_DONE, NULL);
    else if (call_park(call))
        DL_APPEND(tiers->drains, call);
}
