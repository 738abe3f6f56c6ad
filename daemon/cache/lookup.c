#include "daemon/cache/lookup.h"

#include "daemon/cache/cache.h"
#include "daemon/cache/explanation.h"
#include "daemon/cache/flight.h"
#include "daemon/log.h"
#include "proto/memory.h"

#include <stdlib.h>

struct repair {
    struct task task;
    struct cache *cache;
    uid_t owner;
    struct hash key;
};

static bool repair_work(struct task *task, struct store *store, struct error *error)
{
    struct repair *repair = CONTAINER_OF(task, struct repair, task);
    return store_repair(store, repair->owner, repair->key, error);
}

static void on_repaired(struct task *task, const struct error *error)
{
    struct repair *repair = CONTAINER_OF(task, struct repair, task);
    log_line("entry %s is damaged: %s", hash_format(repair->key).text,
             error ? error->text : "removed it");
    cache_forget(repair->cache);
    free(repair);
}

static void repair_start(struct cache *cache, uid_t owner, struct hash key)
{
    struct repair *repair = memory_new(sizeof *repair);
    *repair = (struct repair){{.work = repair_work, .done = on_repaired}, cache, owner, key};
    lane_submit(cache->writer, &repair->task);
}

static const struct submission *submission_of(const struct call *call)
{
    return call->type == MESSAGE_SUBMIT ? &call->request.as_SUBMIT : NULL;
}

/* A hit is counted when it is served, which spares the client a message to confirm it. A client
 * that then rejects the entry must submit anyway, and retracts the hit as it does. */
static void hit_serve(struct call *call, const struct answer *answer)
{
    const struct submission *submission = submission_of(call);
    if (!submission || submission->mode != SUBMIT_EXPLAIN)
        ledger_hit(&call->cache->ledger, call->owner, answer->key);
    call_reply(call, MESSAGE_ANSWER, answer);
}

static void miss_serve(struct call *call, const struct submission *submission)
{
    const struct answer *explained = &call->reply.as_ANSWER;
    if (submission && submission->mode != SUBMIT_EXPLAIN && !submission->counted)
        ledger_count_by(&call->cache->ledger, call->owner, "misses", explanation_cause(explained));
    if (*call->search.query->label)
        ledger_count_by(&call->cache->ledger, call->owner, "misses", "label");
    if (submission && submission->mode == SUBMIT_COMPILE)
        flight_join(call);
    else
        call_reply(call, MESSAGE_ANSWER, explained);
}

static bool search_work(struct task *task, struct store *store, struct error *error)
{
    struct call *call = CONTAINER_OF(task, struct call, task);
    call->reply.as_ANSWER = (struct answer){0};
    if (!store_search(store, &call->arena, &call->search, error))
        return false;
    call->reply.as_ANSWER.reasons = call->search.answer.reasons;
    return call->search.answer.outcome || !submission_of(call) ||
           explanation_make(store, &call->arena, submission_of(call), &call->search,
                            &call->reply.as_ANSWER, error);
}

static void on_searched(struct task *task, const struct error *error);

static void search_start(struct call *call)
{
    call->generation = *cache_generation(call->cache, call->search.query->digest);
    call->task = (struct task){.work = search_work, .done = on_searched};
    lane_submit(call->cache->reader, &call->task);
}

static void on_searched(struct task *task, const struct error *error)
{
    struct call *call = CONTAINER_OF(task, struct call, task);
    struct cache *cache = call->cache;
    const struct search *search = &call->search;
    if (error)
        log_line("%s", error->text);
    LIST_EACH (key, &search->damaged)
        repair_start(cache, call->owner, *key);

    bool current = call->generation == *cache_generation(cache, search->query->digest);
    if (call->peer->gone) {
        call_free(call);
    } else if (search->answer.outcome) {
        if (current && !search->compatible)
            hot_put(&cache->hot, call->owner, search->query, &search->answer);
        hit_serve(call, &search->answer);
    } else if (!current && !search->damaged.count && submission_of(call)) {
        search_start(call); /* A flight may have landed in between; do not compile it twice. */
    } else {
        miss_serve(call, submission_of(call));
    }
}

void lookup_begin(struct call *call)
{
    static const struct rejections none;
    const struct query *query = &call->request.as_LOOKUP;
    bool by_label = *query->label; /* Labels move, so they are always read from the store. */
    const struct answer *answer = by_label ? NULL : hot_find(&call->cache->hot, call->owner, query);
    if (answer) {
        hit_serve(call, answer);
        return;
    }
    call->search = (struct search){
        .owner = call->owner, .query = query, .rejections = &none, .compatible = by_label};
    search_start(call);
}

void submission_begin(struct call *call)
{
    struct submission *submission = &call->request.as_SUBMIT;
    struct cache *cache = call->cache;
    if (submission->mode > SUBMIT_UNCACHED ||
        (submission->mode == SUBMIT_UNCACHED && !cache->is_private)) {
        struct error error;
        error_set(&error, STATUS_UNSUPPORTED, "this daemon does not take submissions of mode %u",
                  (unsigned)submission->mode);
        call_fail(call, &error);
        return;
    }

    submission->query.digest = hash_of(submission->request);
    submission->query.label = "";
    if (!hash_is_zero(submission->retract))
        ledger_retract_hit(&cache->ledger, call->owner, submission->retract);
    if (submission->mode == SUBMIT_UNCACHED) {
        flight_join(call);
        return;
    }
    call->search = (struct search){
        .owner = call->owner,
        .query = &submission->query,
        .rejections = &submission->rejections,
        .compatible = submission->compatible,
    };
    search_start(call);
}

void memo_accept(struct call *call)
{
    const struct memo *memo = &call->request.as_MEMO;
    hot_set_memo(&call->cache->hot, call->owner, memo);
    ledger_memo(&call->cache->ledger, call->owner, memo->key, memo->memo);
    call_free(call);
}
