#include "daemon/cache/lookup.h"

#include "daemon/cache/cache.h"
#include "daemon/cache/flight.h"
#include "daemon/cache/handover.h"
#include "daemon/cache/miss_reason.h"
#include "daemon/cache/remote/fetch.h"
#include "daemon/cache/remote/prefetch.h"
#include "daemon/cache/value_leases.h"
#include "daemon/log.h"
#include "daemon/state/publish.h"
#include "lib/base/memory.h"
#include "signing/keys.h"

#include <stdlib.h>

/* Limits how often an outdated search is repeated, because a busy store may never stop changing. */
#define MAX_SEARCHES 8

struct repair {
    struct task task;
    struct cache *cache;
    struct entry_ref entry;
};

static bool repair_work(struct task *task, struct store *store, struct error *error)
{
    struct repair *repair = CONTAINER_OF(task, struct repair, task);
    return store_repair(store, &repair->entry, error);
}

static void on_repaired(struct task *task, const struct error *error)
{
    struct repair *repair = CONTAINER_OF(task, struct repair, task);
    log_line(LOG_WARNING, "entry %s is damaged: %s", hash_format(repair->entry.key).text,
             error ? error->text : "removed it");
    memory_cache_forget(&repair->cache->state.memory, NULL);
    free(repair);
}

static void repair_start(struct cache *cache, struct entry_ref entry)
{
    struct repair *repair = memory_new(sizeof *repair);
    *repair = (struct repair){{.work = repair_work, .done = on_repaired}, cache, entry};
    db_thread_submit(cache->state.writer, &repair->task);
}

static struct submission *submission_of(struct peer_request *request)
{
    return request->type == MESSAGE_SUBMIT ? &request->message.as_SUBMIT : NULL;
}

/* A request that only asks what would happen is left out of the statistics. */
static bool is_counted(struct peer_request *request)
{
    const struct submission *submission = submission_of(request);
    return submission ? submission->mode != SUBMIT_EXPLAIN
                      : request->message.as_LOOKUP.purpose < LABEL_INSPECT;
}

/* A hit is counted when it is served, which spares the client a message to confirm it. A client
 * that then rejects the entry must submit anyway, and retracts the hit as it does. */
static void hit_serve(struct peer_request *request, const struct answer *answer)
{
    struct answer prefetched = *answer;
    prefetched.outcome = OUTCOME_REMOTE;
    if (is_counted(request) && prefetch_note_hit(request->peer, answer->key))
        answer = &prefetched;
    if (is_counted(request))
        stats_hit(&request->cache->state.stats, request->owner, answer->key, answer->outcome, 1);
    if (answer->outcome != OUTCOME_REMOTE)
        metrics_observe(&request->cache->state.metrics, LATENCY_HIT, request->since);
    request_reply(request, MESSAGE_ANSWER, answer);
}

/* Chooses the compiler's library, and caps another user's time and memory limits. Returns false if
 * no library can serve the submission. A worker loads the library that a submission names, so only
 * the daemon's own user, who could load it anyway, may name a path. The paths of a client in a
 * container would be wrong here in any case. */
static bool compiler_choose(struct peer_request *request, struct submission *submission)
{
    const struct cache_config *config = request->cache->config;
    if (!request->peer->is_self) {
        if (submission->timeout_milliseconds - 1 >= config->compile_milliseconds)
            submission->timeout_milliseconds = config->compile_milliseconds;
        if (submission->memory_bytes - 1 >= config->compile_bytes)
            submission->memory_bytes = config->compile_bytes;
        submission->library = submission->builtins = "";
    }
    LIST_EACH (compiler, &config->compilers) {
        if (text_equal(compiler->build, submission->query.build)) {
            submission->library = arena_text(&request->arena, compiler->library);
            submission->builtins = arena_text(&request->arena, compiler->builtins);
        }
    }
    return request->peer->is_self || *submission->library || !*submission->query.build;
}

static bool may_compile(const struct submission *submission)
{
    return submission->mode == SUBMIT_COMPILE || submission->mode == SUBMIT_LEASE;
}

static void miss_serve(struct peer_request *request)
{
    struct submission *submission = submission_of(request);
    struct answer *explained = &request->reply.as_ANSWER;
    struct stats *stats = &request->cache->state.stats;
    bool compiles = submission && may_compile(submission);
    if (compiles && !request_park(request))
        return;
    if (!request->search.untrusted)
        request->search.untrusted = request->remote_untrusted;
    LIST_EACH (reason, &request->remote_reasons)
        LIST_PUSH(&request->arena, &request->search.warnings, *reason);
    if (request->search.untrusted) {
        *explained = (struct answer){0};
        LIST_PUSH(&request->arena, &explained->reasons, {"untrusted", request->search.untrusted});
    }
    if (submission && is_counted(request) && !submission->counted) {
        request->miss_cause = miss_reason_cause(explained);
        stats_count_by(stats, request->owner, COUNTER_MISSES, request->miss_cause, 1);
    }
    if (*request->search.wanted.query->label && is_counted(request))
        stats_count_by(stats, request->owner, COUNTER_MISSES,
                       request->search.untrusted ? "untrusted" : "label", 1);
    LIST_EACH (warning, &request->search.warnings)
        if (explained->reasons.count < MAX_REASONS)
            LIST_PUSH(&request->arena, &explained->reasons, *warning);

    if (!compiles)
        request_reply(request, MESSAGE_ANSWER, explained);
    else if (submission->mode == SUBMIT_LEASE || compiler_choose(request, submission))
        flight_join(request);
    else
        REQUEST_REFUSE(request, STATUS_DAEMON, "this kcached does not have your build of NVRTC");
}

static bool search_work(struct task *task, struct store *store, struct error *error)
{
    struct peer_request *request = CONTAINER_OF(task, struct peer_request, task);
    const struct scope *scope = &request->peer->scope;
    request->reply.as_ANSWER = (struct answer){0};
    return scope_search(store, &request->arena, scope, &request->search, error) &&
           (request->search.answer.outcome || !submission_of(request) ||
            miss_reason_make(store, &request->arena, scope, submission_of(request),
                             &request->search, &request->reply.as_ANSWER, error));
}

static void on_searched(struct task *task, const struct error *error);

static void search_start(struct peer_request *request)
{
    request->generation = *memory_cache_generation(&request->cache->state.memory,
                                                   request->search.wanted.query->digest);
    request->changes = store_changes(request->cache->state.writer->store);
    request->task = (struct task){.work = search_work, .done = on_searched};
    db_thread_submit(request->cache->state.reader, &request->task);
}

static bool search_is_current(struct peer_request *request)
{
    return request->generation == *memory_cache_generation(&request->cache->state.memory,
                                                           request->search.wanted.query->digest);
}

static void miss_resume(struct peer_request *request);

static void on_fetched(struct peer_request *request, const struct answer *answer)
{
    if (answer && !request_is_abandoned(request))
        hit_serve(request, answer);
    else
        miss_resume(request);
}

static void fleet_retry(struct peer_request *request)
{
    if (request->miss_cause)
        stats_count_by(&request->cache->state.stats, request->owner, COUNTER_MISSES,
                       request->miss_cause, -1);
    request->miss_cause = request->remote_untrusted = NULL;
    request->remote_reasons.count = 0;
    request->asked_remote = false;
    request->awaited_fleet = true;
    search_start(request);
}

static void remote_ask(struct peer_request *request)
{
    if (prefetch_await(request, search_start))
        return;
    request->asked_remote = true;
    fetch_begin(request, on_fetched);
}

static void miss_resume(struct peer_request *request)
{
    const struct submission *submission = submission_of(request);
    if (request_is_abandoned(request)) {
        request_free(request);
    } else if (submission && !search_is_current(request) && !request->search.damaged.count &&
               request->searches++ < MAX_SEARCHES) {
        /* A flight may have completed since the search began. Searching again avoids compiling the
         * same request twice. */
        search_start(request);
    } else if (submission && request->peer->tier && !request->asked_remote &&
               (!may_compile(submission) || !flight_exists(request))) {
        remote_ask(request);
    } else if (!submission || submission->mode != SUBMIT_GET ||
               !value_lease_await(request, search_start)) {
        miss_serve(request);
    }
}

static void on_searched(struct task *task, const struct error *error)
{
    struct peer_request *request = CONTAINER_OF(task, struct peer_request, task);
    struct cache *cache = request->cache;
    struct search *search = &request->search;
    if (error) {
        /* Give the writer a task, because the writer reopens a damaged store before each task. */
        stats_flush_soon(&cache->state.stats);
        stats_flush(&cache->state.stats);
        LIST_PUSH(&request->arena, &search->warnings,
                  {"damaged", arena_text(&request->arena, error->text)});
    }
    LIST_EACH (entry, &search->damaged)
        repair_start(cache, *entry);

    if (!search->answer.outcome || request_is_abandoned(request)) {
        miss_resume(request);
        return;
    }
    if (!hash_is_zero(search->wanted.query->publish_as) &&
        (request->peer->may_publish || search->answer.outcome != OUTCOME_SEED))
        publish_later(&cache->state, request->owner, search->wanted.query, &search->answer,
                      request->changes);
    else if (search_is_current(request) && !search->wanted.compatible)
        memory_cache_put(&cache->state.memory, &request->peer->scope, search->wanted.query,
                         &search->answer);
    hit_serve(request, &search->answer);
}

/* A published answer's name stands for the client's own seeds and keys, and for none of the
 * daemon's. */
static void query_adopt(const struct peer_request *request, struct query *query)
{
    const struct peer *peer = request->peer;
    bool may_publish = query->is_handed ? !request->cache->config->has_trusted_keys &&
                                              !*query->label && !*query->publish_label
                                        : peer->may_publish;
    if (!request->cache->options.store.publishes || request->owner == OWNER_SHARED ||
        !may_publish || query->trust != peer->keys_stamp)
        query->publish_as = (struct hash){{0}};
    query->trust = trust_identity(&peer->scope.trust);
}

static bool mirror_read_work(struct task *task, struct store *store, struct error *error)
{
    const struct peer_request *request = CONTAINER_OF(task, struct peer_request, task);
    return store_mirror_read(store, request->owner, request->message.as_LOOKUP.label, error);
}

static void on_mirror_read(struct task *task, const struct error *error)
{
    struct peer_request *request = CONTAINER_OF(task, struct peer_request, task);
    memory_cache_forget(&request->cache->state.memory, NULL); /* Entries may have been removed. */
    if (error)
        request_fail(request, error);
    else
        search_start(request);
}

void lookup_begin(struct peer_request *request)
{
    static const struct rejections none;
    struct query *query = &request->message.as_LOOKUP;
    query_adopt(request, query);
    /* A label can move to another entry, so labels are always read from the store. So is an answer
     * to publish, because the memory cache hears of a removal only after it is committed. */
    bool by_label = *query->label;
    const struct answer *answer =
        by_label || !hash_is_zero(query->publish_as)
            ? NULL
            : memory_cache_find(&request->cache->state.memory, &request->peer->scope, query);
    if (answer) {
        hit_serve(request, answer);
        return;
    }
    request->search.wanted = (struct search_criteria){query, &none, .compatible = by_label};
    if (!by_label || !request->cache->options.store.mirror) {
        search_start(request);
        return;
    }
    request->task = (struct task){.work = mirror_read_work, .done = on_mirror_read};
    db_thread_submit(request->cache->state.writer, &request->task);
}

void submission_begin(struct peer_request *request)
{
    struct submission *submission = &request->message.as_SUBMIT;
    struct cache *cache = request->cache;
    if (submission->mode > SUBMIT_GET ||
        (submission->replaces && submission->mode != SUBMIT_LEASE) ||
        (submission->mode == SUBMIT_UNCACHED && !cache->options.is_private)) {
        REQUEST_REFUSE(request, STATUS_UNSUPPORTED,
                       "this daemon does not take submissions of mode %u",
                       (unsigned)submission->mode);
        return;
    }

    /* An uncached result is not shared, because other clients could not check it against their
     * files. */
    request->alone = submission->mode == SUBMIT_UNCACHED || submission->replaces;
    submission->query.digest = hash_of(submission->request);
    submission->query.label = "";
    submission->query.seeds_only = false;
    submission->query.purpose = LABEL_FETCH;
    query_adopt(request, &submission->query);
    if (!hash_is_zero(submission->retract))
        stats_hit(&cache->state.stats, request->owner, submission->retract,
                  submission->retract_outcome, -1);
    request->search.wanted = (struct search_criteria){&submission->query, &submission->rejections,
                                                      submission->compatible};
    request->search.request = submission->request;
    request->retry = fleet_retry;
    if (submission->recaches && !request->alone) {
        LIST_PUSH(&request->arena, &request->reply.as_ANSWER.reasons,
                  {"recache", "KCACHE_RECACHE is set"});
        miss_serve(request);
    } else if (!request->alone)
        search_start(request);
    else if (request_park(request))
        flight_join(request);
}

void stat_cache_accept(struct peer_request *request)
{
    struct stat_cache *stat_cache = &request->message.as_STAT_CACHE;
    query_adopt(request, &stat_cache->query);
    memory_cache_set_stat_cache(&request->cache->state.memory, request->owner, stat_cache);
    stats_set_stat_cache(&request->cache->state.stats, request->owner, stat_cache->key,
                         stat_cache->stat_cache);
    if (stat_cache->query.is_handed && !hash_is_zero(stat_cache->query.publish_as))
        handover_stat_cache_write(request);
    else
        request_free(request);
}
