#include "daemon/cache/admin.h"

#include "daemon/cache/cache.h"
#include "proto/limits.h"

struct inspection {
    struct task task;
    struct call *call;
    const struct procedure *procedure;
    struct findings findings;
    struct hashes evicted;
};

typedef bool step(struct inspection *inspection, struct call *call, struct store *store,
                  struct error *error);

#define STEP(name)                                                                                 \
    static bool name(__attribute__((unused)) struct inspection *inspection, struct call *call,     \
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

STEP(removal)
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

static const struct procedure {
    step *read, *write; /* On the browser lane, and then on the writer's. */
    enum message_type reply;
    bool removes;
} procedures[] = {
    [MESSAGE_LIST] = {list, NULL, MESSAGE_LISTING},
    [MESSAGE_PACK] = {pack, NULL, MESSAGE_PARCEL},
    [MESSAGE_INPUT] = {input, NULL, MESSAGE_CONTENT},
    [MESSAGE_SAME_FILES] = {files_compare, NULL, MESSAGE_DONE},
    [MESSAGE_AUDIT] = {audit, mend, MESSAGE_REPORT, true},
    [MESSAGE_STATS] = {NULL, stats, MESSAGE_COUNTERS},
    [MESSAGE_METRICS] = {NULL, stats, MESSAGE_COUNTERS},
    [MESSAGE_LABEL] = {NULL, mark, MESSAGE_DONE},
    [MESSAGE_TAG] = {NULL, mark, MESSAGE_DONE},
    [MESSAGE_DEPOSIT] = {NULL, deposit, MESSAGE_REPORT},
    [MESSAGE_SEAL] = {NULL, seal, MESSAGE_DONE},
    [MESSAGE_REMOVE] = {NULL, removal, MESSAGE_DONE, true},
    [MESSAGE_SWEEP] = {NULL, sweep, MESSAGE_REPORT, true},
};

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

static void on_finished(struct task *task, const struct error *error)
{
    struct inspection *inspection = CONTAINER_OF(task, struct inspection, task);
    struct call *call = inspection->call;
    if (call->type == MESSAGE_DEPOSIT) /* It may have taken the place of one with less in it. */
        LIST_PUSH(&call->arena, &inspection->evicted, call->request.as_DEPOSIT.key);
    cache_forget(call->cache, inspection->procedure->removes ? NULL : &inspection->evicted);
    if (inspection->procedure->removes && !call->cache->options.is_private) {
        ledger_open_page(
            &call->cache->ledger); /* Writing it finds out whether there is room again. */
        ledger_flush(&call->cache->ledger);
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
    lane_submit(inspection->call->cache->writer, task);
}

static void on_writer_passed(struct task *task, const struct error *error)
{
    (void)error;
    *task = (struct task){.work = read_work, .done = on_read};
    lane_submit(CONTAINER_OF(task, struct inspection, task)->call->cache->browser, task);
}

void inspection_begin(struct call *call)
{
    if (call->type >= COUNT_OF(procedures) || !procedures[call->type].reply) {
        CALL_REFUSE(call, STATUS_INVALID, "message %u is not a request", call->type);
        return;
    }
    struct inspection *inspection = arena_new(&call->arena, 1, sizeof *inspection);
    inspection->call = call;
    inspection->procedure = &procedures[call->type];
    inspection->task = inspection->procedure->read
                           ? (struct task){.done = on_writer_passed}
                           : (struct task){.work = write_work, .done = on_finished};
    ledger_flush(&call->cache->ledger);
    lane_submit(call->cache->writer, &inspection->task);
}
