#include "daemon/cache/admin.h"

#include "daemon/cache/cache.h"
#include "daemon/cache/flight.h"
#include "proto/limits.h"

#include <unistd.h>

struct inspection {
    struct task task;
    struct call *call;
    const struct procedure *procedure;
    struct findings findings;
    struct hashes evicted;
};

#define STEP(name)                                                                                 \
    bool admin_##name(__attribute__((unused)) struct inspection *inspection, struct call *call,    \
                      struct store *store, struct error *error)

STEP(list)
{
    return scope_list(store, &call->arena, &call->peer->scope, &call->request.as_LIST,
                      &call->reply.as_LISTING, error);
}

STEP(pack)
{
    return scope_pack(store, &call->arena, &call->peer->scope, &call->request.as_PACK,
                      &call->reply.as_PARCEL, error);
}

STEP(input)
{
    return scope_input(store, &call->arena, &call->peer->scope, call->request.as_INPUT.hash,
                       &call->reply.as_CONTENT.bytes, error);
}

STEP(remove)
{
    return store_remove(store, call->owner, &call->request.as_REMOVE, error);
}

STEP(mark)
{
    struct labelling *labelling = &call->request.as_LABEL;
    struct parcel marks = {.key = labelling->key};
    *(call->type == MESSAGE_LABEL ? &marks.labels : &marks.tags) =
        (struct texts){&labelling->label, 1, 0};
    if (labelling->leftover)
        marks.leftovers = marks.labels;
    if (strlen(labelling->label) > LIMIT_LABEL_BYTES)
        return FAIL(error, STATUS_LIMIT, "a label or a tag has at most %zu bytes",
                    LIMIT_LABEL_BYTES);
    return scope_mark(store, &call->peer->scope, &marks, error) ||
           (store_health(store)->overfull && error->status == STATUS_NOT_CACHED &&
            FAIL(error, STATUS_LIMIT, OVERFULL_TEXT));
}

STEP(deposit)
{
    const struct parcel *parcel = &call->request.as_DEPOSIT;
    struct unpacked parts;
    bool added;
    if (!parcel_unpack(&call->arena, parcel, &parts, error) ||
        !store_deposit(store, call->owner, parcel, bytes_of("", 0), &added, error))
        return false;
    call->reply.as_REPORT.entries = added;
    return store_trim(store, &call->arena, &inspection->evicted, error);
}

STEP(seal)
{
    (void)call;
    return store_seal(store, error);
}

STEP(sweep)
{
    return store_sweep(store, &call->arena, call->owner,
                       call->peer->is_admin && call->owner != OWNER_SHARED, &call->request.as_SWEEP,
                       &call->reply.as_REPORT, error);
}

STEP(audit)
{
    bool done = store_audit(store, &call->arena, call->owner, call->peer->is_admin,
                            &inspection->findings, error);
    call->reply.as_REPORT = inspection->findings.report;
    return done;
}

STEP(mend)
{
    bool done = !call->request.as_AUDIT.repair ||
                store_mend(store, &call->arena, call->peer->is_admin, &inspection->findings, error);
    call->reply.as_REPORT = inspection->findings.report;
    return done;
}

STEP(stats)
{
    return store_counters(store, &call->arena, call->owner,
                          call->type == MESSAGE_METRICS && call->peer->is_admin,
                          &call->reply.as_COUNTERS, error);
}

/* Only the daemon's own user may learn what is at a path. */
STEP(files_compare)
{
    const struct file_check *check = &call->request.as_SAME_FILES;
    (void)store;
    if (!call->peer->is_self || check->paths.count != check->ids.count)
        return FAIL(error, STATUS_INVALID, "this kcached does not compare those files");
    for (size_t i = 0; i < check->paths.count; i++)
        if (inheritance_file_id(check->paths.items[i]) != check->ids.items[i])
            return FAIL(error, STATUS_NOT_FOUND,
                        "kcached runs among other mounts, where %s is not the same",
                        check->paths.items[i]);
    return true;
}

static bool read_work(struct task *task, struct store *store, struct error *error)
{
    struct inspection *inspection = CONTAINER_OF(task, struct inspection, task);
    return inspection->procedure->read(inspection, inspection->call, store, error);
}

static bool write_work(struct task *task, struct store *store, struct error *error)
{
    struct inspection *inspection = CONTAINER_OF(task, struct inspection, task);
    return inspection->procedure->write(inspection, inspection->call, store, error);
}

/* Adds what the store does not know to the counters. Only an administrator gets the histograms,
 * which cover all users. */
static void metrics_report(struct call *call)
{
    struct cache *cache = call->cache;
    struct counter_list *list = &call->reply.as_COUNTERS.list;
    struct state state = {0};
    flights_describe(cache, call->peer, &call->arena, &state);
    uint64_t running = 0;
    LIST_EACH (compile, &state.compiles)
        running += compile->worker != 0;

    const struct {
        enum counter_id id;
        uint64_t value;
    } gauges[] = {{COUNTER_RUNNING, running},
                  {COUNTER_QUEUED, state.compiling - running},
                  {COUNTER_WAITING, state.waiting},
                  {COUNTER_WORKER_LIMIT, cache->pool.most},
                  {COUNTER_PENDING_UPLOADS, cache->tiers.uploads}};
    for (size_t i = 0; i < COUNT_OF(gauges); i++)
        LIST_PUSH(&call->arena, list, {counter_table[gauges[i].id].name, gauges[i].value});
    if (call->peer->is_admin)
        metrics_list(&cache->state.metrics, &call->arena, list);
}

static void on_finished(struct task *task, const struct error *error)
{
    struct inspection *inspection = CONTAINER_OF(task, struct inspection, task);
    struct call *call = inspection->call;
    if (call->type == MESSAGE_DEPOSIT) /* It may have taken the place of one with less in it. */
        LIST_PUSH(&call->arena, &inspection->evicted, call->request.as_DEPOSIT.key);
    hot_forget(&call->cache->state.hot,
               inspection->procedure->removes ? NULL : &inspection->evicted);
    if (inspection->procedure->removes && !call->cache->options.is_private) {
        ledger_open_page(
            &call->cache->state.ledger); /* Writing it finds out whether there is room again. */
        ledger_flush(&call->cache->state.ledger);
    }
    if (call->type == MESSAGE_METRICS)
        metrics_report(call);
    if (error)
        call_fail(call, error);
    else
        call_reply(call, inspection->procedure->reply, &call->reply);
}

static void on_read(struct task *task, const struct error *error)
{
    struct inspection *inspection = CONTAINER_OF(task, struct inspection, task);
    if (error || !inspection->procedure->write) {
        on_finished(task, error);
        return;
    }
    *task = (struct task){.work = write_work, .done = on_finished};
    lane_submit(inspection->call->cache->state.writer, task);
}

static void on_writer_passed(struct task *task, const struct error *error)
{
    (void)error;
    *task = (struct task){.work = read_work, .done = on_read};
    lane_submit(CONTAINER_OF(task, struct inspection, task)->call->cache->state.browser, task);
}

void inspection_begin(struct call *call, const struct procedure *procedure)
{

    struct inspection *inspection = arena_new(&call->arena, 1, sizeof *inspection);
    inspection->call = call;
    inspection->procedure = procedure;
    inspection->task = inspection->procedure->read
                           ? (struct task){.done = on_writer_passed}
                           : (struct task){.work = write_work, .done = on_finished};
    ledger_flush(&call->cache->state.ledger);
    lane_submit(call->cache->state.writer, &inspection->task);
}

void admin_status(struct call *call)
{
    struct cache *cache = call->cache;
    const struct store_health *health = &cache->state.writer->health;
    struct state state = {
        .pid = (uint64_t)getpid(),
        .release = KCACHE_RELEASE,
        .folder = cache->options.folder,
        .workers = pool_pids(&cache->pool, &call->arena),
        .most_workers = cache->pool.most,
        .uploads = cache->tiers.uploads,
        .store_trouble = cache_state_is_stuck(&cache->state) ? "the disk is not responding"
                         : health->trouble.status            ? health->trouble.text
                                                             : "",
        .set_aside = health->set_aside,
        .overfull = health->overfull,
    };
    flights_describe(cache, call->peer, &call->arena, &state);
    tier_describe(call->peer->tier, &state);
    call_reply(call, MESSAGE_STATE, &state);
}
