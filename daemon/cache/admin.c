#include "daemon/cache/admin.h"

#include "daemon/cache/cache.h"
#include "daemon/cache/flight.h"
#include "daemon/cache/value_leases.h"
#include "proto/limits.h"
#include "signing/signatures.h"

#include <unistd.h>

struct admin_task {
    struct task task;
    struct peer_request *request;
    const struct admin_operation *operation;
    struct verify_result findings;
    struct hashes evicted;
    struct gc_progress gc;
};

#define STEP(name)                                                                                 \
    bool admin_##name(__attribute__((unused)) struct admin_task *admin,                            \
                      struct peer_request *request, struct store *store, struct error *error)

STEP(list)
{
    return scope_list(store, &request->arena, &request->peer->scope, &request->message.as_LIST,
                      &request->reply.as_LISTING, error);
}

STEP(pack)
{
    return scope_pack(store, &request->arena, &request->peer->scope, &request->message.as_PACK,
                      &request->reply.as_PACKED_ENTRY, error);
}

STEP(input)
{
    return scope_input(store, &request->arena, &request->peer->scope,
                       request->message.as_INPUT.hash, &request->reply.as_CONTENT.bytes, error);
}

STEP(remove)
{
    const struct removal *removal = &request->message.as_REMOVE;
    return store_mirror_read(store, request->owner, removal->label, error) &&
           store_remove(store, request->owner, removal, error);
}

STEP(label_or_tag)
{
    struct labelling *labelling = &request->message.as_LABEL;
    struct provenance derived = {labelling->label, ARRIVAL_DERIVED};
    struct packed_entry marks = {labelling->key,
                                 .label_provenances = {&derived, labelling->is_unverified, 0}};
    *(request->type == MESSAGE_LABEL ? &marks.labels : &marks.tags) =
        (struct texts){&labelling->label, *labelling->label != 0, 0};
    if (strlen(labelling->label) > LIMIT_LABEL_BYTES)
        return FAIL(error, STATUS_LIMIT, "a label or a tag has at most %zu bytes",
                    LIMIT_LABEL_BYTES);
    return scope_label(store, &request->peer->scope, &marks, error) ||
           (store_health(store)->overfull && error->status == STATUS_NOT_CACHED &&
            FAIL(error, STATUS_LIMIT, OVERFULL_TEXT));
}

STEP(put)
{
    struct packed_entry *packed = &request->message.as_PUT;
    struct unpacked_entry parts;
    bool added;
    bool is_for_bundle = request->cache->options.store.role == STORE_NEW_BUNDLE;
    packed->provenance.is_trusted &= is_for_bundle;
    if (!packed_entry_unpack(&request->arena, packed, &parts, error))
        return false;
    /* A private daemon that has made the entry knows nothing of where this store's entries came
     * from. */
    if (!is_for_bundle && packed->provenance.arrival == ARRIVAL_OWN &&
        request_may_hold_entries(&parts.request) &&
        scope_has_unverified(store, &request->peer->scope))
        packed->provenance.arrival = ARRIVAL_DERIVED;
    /* A new bundle's daemon is the only one that reads the signing key. */
    if (is_for_bundle &&
        !packed_entry_sign(&request->arena, packed, request->peer->signing_key, error))
        return false;
    bool stored =
        is_for_bundle
            ? store_put(store, request->owner, packed, bytes_of("", 0), &added, error)
            : scope_put(store, &request->peer->scope, packed, bytes_of("", 0), &added, error);
    if (!stored)
        return false;
    request->reply.as_REPORT.entries = added;
    return store_trim(store, &request->arena, &admin->evicted, error);
}

STEP(finish_bundle)
{
    return store_finish_bundle(store, request->message.as_FINISH_BUNDLE.recipe, error);
}

STEP(gc)
{
    return store_gc(store, &request->arena, request->owner,
                    request->peer->is_admin && request->owner != OWNER_SHARED,
                    &request->message.as_GC_REQUEST, &admin->gc, &admin->evicted,
                    &request->reply.as_REPORT, error);
}

STEP(verify)
{
    const struct trust *trust = &request->peer->scope.trust;
    struct report *report = &request->reply.as_REPORT;
    bool has_signatures = request->cache->options.store.role == STORE_BUNDLE &&
                          (trust->is_required || request->message.as_VERIFY_REQUEST.signatures);
    if (has_signatures && !store_verify_signatures(store, &request->arena, trust, report, error))
        return false;
    /* What no trusted key has signed is not unpacked. */
    bool done =
        report->is_untrusted || store_verify(store, &request->arena, request->owner,
                                             request->peer->is_admin, &admin->findings, error);
    if (report->is_untrusted)
        admin->findings.report = *report;
    admin->findings.report.signers = report->signers;
    *report = admin->findings.report;
    return done;
}

STEP(repair)
{
    bool done =
        !request->message.as_VERIFY_REQUEST.repair ||
        store_repair_all(store, &request->arena, request->peer->is_admin, &admin->findings, error);
    request->reply.as_REPORT = admin->findings.report;
    return done;
}

STEP(stats)
{
    return store_counters(store, &request->arena, request->owner,
                          request->type == MESSAGE_METRICS && request->peer->is_admin,
                          &request->reply.as_COUNTERS, error);
}

STEP(zero_stats)
{
    return store_counters_zero(store, request->owner, error);
}

/* Only the daemon's own user may learn which file is at a path. */
STEP(files_compare)
{
    const struct file_check *check = &request->message.as_SAME_FILES;
    (void)store;
    if (!request->peer->is_self || check->paths.count != check->ids.count)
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
    struct admin_task *admin = CONTAINER_OF(task, struct admin_task, task);
    return admin->operation->read(admin, admin->request, store, error);
}

static bool write_work(struct task *task, struct store *store, struct error *error)
{
    struct admin_task *admin = CONTAINER_OF(task, struct admin_task, task);
    return admin->operation->write(admin, admin->request, store, error);
}

/* Adds the gauges and histograms, which the store does not hold, to the counters in the reply. Only
 * an administrator gets the histograms, because they cover all users. */
static void metrics_report(struct peer_request *request)
{
    struct cache *cache = request->cache;
    struct counter_list *list = &request->reply.as_COUNTERS.list;
    struct daemon_status state = {0};
    flights_describe(cache, request->peer, &request->arena, &state);
    state.waiting += value_leases_waiters(cache, request->peer);
    uint64_t running = 0;
    LIST_EACH (compile, &state.compiles)
        running += compile->worker != 0;

    const struct {
        enum counter_id id;
        uint64_t value;
    } gauges[] = {{COUNTER_RUNNING, running},
                  {COUNTER_QUEUED, state.compiling - running},
                  {COUNTER_WAITING, state.waiting},
                  {COUNTER_WORKER_LIMIT, cache->pool.max},
                  {COUNTER_PENDING_UPLOADS, cache->tiers.uploads}};
    for (size_t i = 0; i < COUNT_OF(gauges); i++)
        LIST_PUSH(&request->arena, list, {counter_table[gauges[i].id].name, gauges[i].value});
    if (request->peer->is_admin)
        metrics_list(&cache->state.metrics, &request->arena, list);
}

static void on_finished(struct task *task, const struct error *error)
{
    struct admin_task *admin = CONTAINER_OF(task, struct admin_task, task);
    struct peer_request *request = admin->request;
    /* A put may have replaced a stripped entry with the same key. */
    if (request->type == MESSAGE_PUT)
        LIST_PUSH(&request->arena, &admin->evicted, request->message.as_PUT.key);
    bool lists_removals = !admin->operation->removes || request->type == MESSAGE_GC_REQUEST;
    memory_cache_forget(&request->cache->state.memory, lists_removals ? &admin->evicted : NULL);
    /* Other work for the writer goes between the pieces of a gc. */
    if (!error && request->type == MESSAGE_GC_REQUEST && !admin->gc.is_done &&
        !request_is_abandoned(request)) {
        *task = (struct task){.work = write_work, .done = on_finished};
        db_thread_submit(request->cache->state.writer, task);
        return;
    }
    if (admin->operation->removes && !request->cache->options.is_private) {
        /* The flush finds out whether the store has room again. */
        stats_flush_soon(&request->cache->state.stats);
        stats_flush(&request->cache->state.stats);
    }
    if (request->type == MESSAGE_METRICS)
        metrics_report(request);
    if (error)
        request_fail(request, error);
    else
        request_reply(request, admin->operation->reply, &request->reply);
}

static void on_read(struct task *task, const struct error *error)
{
    struct admin_task *admin = CONTAINER_OF(task, struct admin_task, task);
    if (error || !admin->operation->write) {
        on_finished(task, error);
        return;
    }
    *task = (struct task){.work = write_work, .done = on_finished};
    db_thread_submit(admin->request->cache->state.writer, task);
}

static bool read_prepare_work(struct task *task, struct store *store, struct error *error)
{
    const struct peer_request *request = CONTAINER_OF(task, struct admin_task, task)->request;
    return request->type != MESSAGE_LIST ||
           store_mirror_read(store, request->owner, request->message.as_LIST.label, error);
}

static void on_read_prepared(struct task *task, const struct error *error)
{
    struct peer_request *request = CONTAINER_OF(task, struct admin_task, task)->request;
    if (request->type == MESSAGE_LIST && request->cache->options.store.mirror)
        memory_cache_forget(&request->cache->state.memory, NULL); /* Entries may have gone. */
    if (error) {
        on_finished(task, error);
        return;
    }
    *task = (struct task){.work = read_work, .done = on_read};
    db_thread_submit(request->cache->state.scanner, task);
}

void admin_begin(struct peer_request *request, const struct admin_operation *operation)
{
    struct admin_task *admin = arena_new(&request->arena, 1, sizeof *admin);
    admin->request = request;
    admin->operation = operation;
    admin->task = admin->operation->read
                      ? (struct task){.work = read_prepare_work, .done = on_read_prepared}
                      : (struct task){.work = write_work, .done = on_finished};
    stats_flush(&request->cache->state.stats);
    db_thread_submit(request->cache->state.writer, &admin->task);
}

void admin_status(struct peer_request *request)
{
    struct cache *cache = request->cache;
    const struct store_health *health = &cache->state.writer->health;
    struct daemon_status state = {
        .pid = (uint64_t)getpid(),
        .release = KCACHE_RELEASE,
        .folder = cache->options.folder,
        .workers = pool_pids(&cache->pool, &request->arena),
        .max_workers = cache->pool.max,
        .uploads = cache->tiers.uploads,
        .store_error = cache_state_is_stuck(&cache->state) ? "the disk is not responding"
                       : health->last_error.status         ? health->last_error.text
                                                           : "",
        .damaged_path = health->damaged_path,
        .overfull = health->overfull,
    };
    flights_describe(cache, request->peer, &request->arena, &state);
    state.waiting += value_leases_waiters(cache, request->peer);
    tier_describe(request->peer->tier, &state);
    request_reply(request, MESSAGE_DAEMON_STATUS, &state);
}
