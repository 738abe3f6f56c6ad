#include "daemon/cache/remote/fleet.h"

#include "daemon/cache/remote/upload.h"
#include "daemon/pool/process_tree.h"
#include "lib/base/clock.h"
#include "lib/base/memory.h"

#include <stdlib.h>
#include <sys/param.h>

/* These times are in milliseconds. */
#define SLOW_JOB 1000
#define RENEW_PERIOD 1000
#define SILENT_JOB 2500 /* A job that shows no life for this long loses its lease. */
#define SILENT_HOLDER 4000
#define UPLOAD_POLL 5
#define LONGEST_WAIT 3600000 /* This applies if the submission has no timeout. */
/* A waiter reads the lease each time that it has waited a tenth longer, within these bounds. */
#define FIRST_POLL 200
#define LAST_POLL 750

/* A caller that only waits and renews its lease uses less processor time than this. */
#define BUSY_TICKS 3

enum stage {
    STAGE_UNCLAIMED,
    STAGE_CLAIMING,
    STAGE_HOLDING,
    STAGE_OVER, /* Nothing more is read or written. */
};

struct fleet_lease {
    struct remote_call call;
    struct tier *tier;
    uid_t owner;
    fleet_callback *on_event; /* NULL once the job wants no more events. */
    void *context;
    struct arena arena;
    struct remote_request message;
    uint64_t tool, longest_wait;

    enum stage stage;
    bool is_calling, has_ended, has_run;
    uv_timer_t timer;
    uint64_t claimed_at; /* In microseconds. The other times are by the loop's clock. */
    uint64_t started_at, beat_at, busy_at, written_at, version_seen_at;
    uint64_t upload_deadline;
    pid_t caller;   /* The process that runs the job, or 0. */
    uint64_t ticks; /* Its processor time at `busy_at`. */
};

static void on_timer(uv_timer_t *timer);

static uint64_t now_of(const struct fleet_lease *lease)
{
    return uv_now(lease->tier->client.loop);
}

static struct duration *duration_of(const struct fleet_lease *lease)
{
    return &lease->tier->durations[lease->tool % DURATION_SLOTS];
}

static void on_closed(uv_handle_t *handle)
{
    struct fleet_lease *lease = handle->data;
    tier_write_end(lease->tier);
    arena_release(&lease->arena);
    free(lease);
}

static void step_start(struct fleet_lease *lease, enum lease_state wanted)
{
    struct lease_step *step = &lease->message.lease;
    step->state = wanted;
    step->is_expired = step->has_waited && now_of(lease) - lease->version_seen_at >= SILENT_HOLDER;
    lease->is_calling = true;
    lease->call = (struct remote_call){lease->call.on_slot, lease->call.on_ended};
    remote_call_start(&lease->call, &lease->tier->client.queues[QUEUE_LEASES]);
}

/* Ends a claim with an event, which must be the last use of the lease in the caller. */
static void claim_end(struct fleet_lease *lease, enum stage stage, enum fleet_event event)
{
    struct cache_state *state = lease->tier->tiers->state;
    if (lease->message.lease.has_waited) {
        stats_count(&state->stats, lease->owner, COUNTER_LEASE_WAITS);
        metrics_observe(&state->metrics, LATENCY_LEASE, lease->claimed_at);
    }
    lease->stage = stage;
    lease->beat_at = lease->busy_at = lease->written_at = now_of(lease);
    if (!lease->started_at || lease->message.lease.has_waited)
        lease->started_at = event == FLEET_RUN ? now_of(lease) : 0;
    uv_timer_start(&lease->timer, on_timer, 0, 0);
    if (lease->on_event)
        lease->on_event(lease->context, event);
}

/* A caller renews its lease even while its compiler hangs, so its processor time counts too. */
static bool job_is_alive(struct fleet_lease *lease)
{
    uint64_t now = now_of(lease);
    uint64_t ticks = lease->caller ? process_tree_ticks(lease->caller) : 0;
    if (!ticks || ticks - lease->ticks >= BUSY_TICKS) {
        lease->ticks = ticks;
        lease->busy_at = now;
    }
    return now - MIN(lease->beat_at, lease->busy_at) <= SILENT_JOB;
}

static void holder_advance(struct fleet_lease *lease)
{
    uint64_t now = now_of(lease);
    bool is_uploading = lease->has_run && now < lease->upload_deadline &&
                        upload_hasten(lease->tier, lease->message.query.digest);
    if (lease->has_ended && !is_uploading)
        step_start(lease, lease->has_run ? LEASE_FINISHED : LEASE_ABANDONED);
    else if (now - lease->written_at >= RENEW_PERIOD)
        step_start(lease, lease->has_ended || job_is_alive(lease) ? LEASE_HELD : LEASE_ABANDONED);
    else
        uv_timer_start(&lease->timer, on_timer,
                       is_uploading ? UPLOAD_POLL : lease->written_at + RENEW_PERIOD - now, 0);
}

static void on_timer(uv_timer_t *timer)
{
    struct fleet_lease *lease = timer->data;
    bool may_call = !lease->tier->client.stopping;
    bool is_claiming = lease->stage == STAGE_CLAIMING && !lease->has_ended;
    if (lease->is_calling)
        return;
    if (lease->stage == STAGE_HOLDING && may_call)
        holder_advance(lease);
    else if (is_claiming && may_call &&
             (clock_microseconds() - lease->claimed_at) / MILLISECOND < lease->longest_wait)
        step_start(lease, LEASE_HELD);
    else if (is_claiming)
        claim_end(lease, STAGE_OVER, FLEET_RUN);
    else if (lease->has_ended)
        uv_close((uv_handle_t *)timer, on_closed);
}

static void on_slot(struct remote_call *call)
{
    struct fleet_lease *lease = CONTAINER_OF(call, struct fleet_lease, call);
    lease->written_at = now_of(lease);
    remote_call_send(call, &lease->message);
}

static void claim_answer(struct fleet_lease *lease, const struct lease_step *reply)
{
    struct lease_step *step = &lease->message.lease;
    if (reply->version != step->version)
        lease->version_seen_at = now_of(lease);
    step->version = reply->version;
    if (reply->state != LEASE_BUSY || !lease->on_event) {
        claim_end(lease, reply->state == LEASE_HELD ? STAGE_HOLDING : STAGE_OVER,
                  reply->state == LEASE_FINISHED ? FLEET_FINISHED : FLEET_RUN);
        return;
    }
    uint64_t waited = (clock_microseconds() - lease->claimed_at) / MILLISECOND;
    uv_timer_start(&lease->timer, on_timer, MAX(FIRST_POLL, MIN(waited / 10, LAST_POLL)), 0);
    bool is_news = !step->has_waited;
    step->has_waited = true;
    if (is_news)
        lease->on_event(lease->context, FLEET_WAIT);
}

static void on_ended(struct remote_call *call, const struct frame *frame, const struct error *error,
                     bool tried)
{
    struct fleet_lease *lease = CONTAINER_OF(call, struct fleet_lease, call);
    struct arena arena = {0};
    struct remote_reply reply;
    remote_reply_decode(&arena, frame, &reply, NULL, NULL);
    arena_release(&arena);
    lease->is_calling = false;
    if (lease->stage == STAGE_CLAIMING && error && tried && lease->beat_at &&
        !lease->message.lease.has_waited) {
        lease->stage = STAGE_UNCLAIMED; /* The job is running, and its next beat claims again. */
        uv_timer_start(&lease->timer, on_timer, 0, 0);
        return;
    }
    if (lease->stage == STAGE_CLAIMING) {
        lease->tier->lacks_leases |= !error && reply.lease.state == LEASE_UNUSABLE;
        claim_answer(lease, &reply.lease);
        return;
    }
    /* A renewal that failed is made again. One that was refused means that the lease has passed on.
     */
    if (lease->message.lease.state != LEASE_HELD || (!error && reply.lease.state != LEASE_HELD))
        lease->stage = STAGE_OVER;
    lease->written_at = error ? now_of(lease) : lease->written_at;
    uv_timer_start(&lease->timer, on_timer, 0, 0);
}

/* Machines whose files are known to differ need different results, and so take different leases. A
 * variable is left out, because the name would let a short secret be guessed. */
static struct hash name_of(struct arena *arena, const struct query *query,
                           const struct rejections *rejections)
{
    const char *text = arena_format(arena, "%s %s %s %ju", hash_format(query->digest).text,
                                    query->arch, query->build, (uintmax_t)query->trust);
    struct hash parts[2] = {hash_of(bytes_of_text(text))};
    LIST_EACH (rejection, rejections) {
        if (rejection->seen.kind == PATH_VALUE)
            continue;
        parts[1] = hash_of(record_encode(arena, &dependency_schema, &rejection->seen));
        parts[0] = hash_of(bytes_of(parts, sizeof parts));
    }
    return parts[0];
}

/* A machine that cannot sign could not supply the others that require what it requires. */
static bool job_is_shared(const struct peer_request *request)
{
    const struct submission *submission = &request->message.as_SUBMIT;
    const struct tier *tier = request->peer->tier;
    return tier_takes_entries(request->peer) && !tier->lacks_leases && request->asked_remote &&
           !request->alone && !request->awaited_fleet && !submission->nested &&
           !reasons_blame_tier(&request->remote_reasons) && !tier->uploads_fail &&
           (!tier->remote.trust.is_required || *tier->remote.signing_key);
}

/* The library starts kcache-nvcc as an orphan, so the caller's processor time says nothing of it.
 */
static bool job_runs_below_caller(struct arena *arena, const struct submission *submission)
{
    struct request request;
    struct error ignored;
    return submission->mode != SUBMIT_COMPILE &&
           record_decode(arena, &request_schema, submission->request, &request, &ignored) &&
           request.kind != JOB_NVCC;
}

struct fleet_lease *fleet_lease_new(const struct peer_request *request, fleet_callback *on_event,
                                    void *context)
{
    if (!job_is_shared(request))
        return NULL;
    const struct submission *submission = &request->message.as_SUBMIT;
    struct fleet_lease *lease = memory_new(sizeof *lease);
    *lease = (struct fleet_lease){
        {on_slot, on_ended}, request->peer->tier, request->owner, on_event, context};
    struct remote_request message = {
        REMOTE_LEASE, submission->query, submission->rejections,
        .name = name_of(&lease->arena, &submission->query, &submission->rejections)};
    uv_random(NULL, NULL, &message.lease.holder, sizeof message.lease.holder, 0, NULL);
    struct error ignored;
    record_decode(&lease->arena, &remote_request_schema,
                  record_encode(&lease->arena, &remote_request_schema, &message), &lease->message,
                  &ignored);
    lease->tool = hash_short_of(bytes_of_text(submission->query.build));
    lease->longest_wait =
        submission->timeout_milliseconds ? submission->timeout_milliseconds : LONGEST_WAIT;
    lease->caller = job_runs_below_caller(&lease->arena, submission) ? request->peer->pid : 0;
    lease->tier->holders++;
    uv_timer_init(lease->tier->client.loop, &lease->timer);
    lease->timer.data = lease;
    return lease;
}

static void claim_start(struct fleet_lease *lease)
{
    lease->stage = STAGE_CLAIMING;
    lease->claimed_at = clock_microseconds();
    uv_timer_start(&lease->timer, on_timer, 0, 0);
}

bool fleet_lease_claim_if_slow(struct fleet_lease *lease)
{
    if (!lease)
        return false;
    const struct duration *latest = duration_of(lease);
    bool is_slow = latest->tool != lease->tool || latest->milliseconds >= SLOW_JOB;
    if (is_slow)
        claim_start(lease);
    else
        lease->started_at = now_of(lease);
    return is_slow;
}

void fleet_lease_beat(struct fleet_lease *lease, uint64_t milliseconds, bool can_stop)
{
    if (!lease)
        return;
    lease->beat_at = now_of(lease);
    if (lease->stage != STAGE_UNCLAIMED || milliseconds < SLOW_JOB)
        return;
    if (!can_stop)
        lease->on_event = NULL;
    claim_start(lease);
}

bool fleet_lease_is_held(const struct fleet_lease *lease)
{
    return lease && lease->stage == STAGE_HOLDING;
}

/* One slow job makes the tool count as slow, until a few quick ones have followed it. */
static void duration_note(const struct fleet_lease *lease)
{
    struct duration *latest = duration_of(lease);
    uint64_t earlier = latest->tool == lease->tool ? latest->milliseconds / 2 : 0;
    *latest = (struct duration){lease->tool, MAX(earlier, now_of(lease) - lease->started_at)};
}

void fleet_lease_end(struct fleet_lease *lease, bool has_run)
{
    if (!lease)
        return;
    if (has_run && lease->started_at)
        duration_note(lease);
    lease->on_event = NULL;
    lease->has_ended = true;
    lease->has_run = has_run;
    /* The others do not wait longer for the upload than they would take to run the job. */
    lease->upload_deadline =
        now_of(lease) +
        MAX(SILENT_HOLDER, (clock_microseconds() - lease->claimed_at) / MILLISECOND);
    tier_write_begin(lease->tier);
    tier_unref(lease->tier);
    uv_timer_start(&lease->timer, on_timer, 0, 0);
}
