#include "daemon/cache/lookup.h"

#include "daemon/cache/cache.h"
#include "daemon/cache/flight.h"
#include "daemon/cache/miss_reason.h"
#include "daemon/log.h"
#include "lib/base/memory.h"

#include <stdlib.h>

/* In a store that changes all the time, a search is never quite current. */
#define MOST_SEARCHES 8

struct repair {
    struct task task;
    struct cache *cache;
    struct suspect suspect;
};

static bool repair_work(struct task *task, struct store *store, struct error *error)
{
    struct repair *repair = CONTAINER_OF(task, struct repair, task);
    return store_repair(store, &repair->suspect, error);
}

static void on_repaired(struct task *task, const struct error *error)
{
    struct repair *repair = CONTAINER_OF(task, struct repair, task);
    log_line(LOG_WARNING, "entry %s is damaged: %s", hash_format(repair->suspect.key).text,
             error ? error->text : "removed it");
    hot_forget(&repair->cache->state.hot, NULL);
    free(repair);
}

static void repair_start(struct cache *cache, struct suspect suspect)
{
    struct repair *repair = memory_new(sizeof *repair);
    *repair = (struct repair){{.work = repair_work, .done = on_repaired}, cache, suspect};
    lane_submit(cache->state.writer, &repair->task);
}

static struct submission *submission_of(struct call *call)
{
    return call->type == MESSAGE_SUBMIT ? &call->request.as_SUBMIT : NULL;
}

/* Requests that only ask what would happen leave the statistics alone. */
static bool is_counted(struct call *call)
{
    const struct submission *submission = submission_of(call);
    return submission ? submission->mode != SUBMIT_EXPLAIN
                      : call->request.as_LOOKUP.purpose < LABEL_INSPECT;
}

/* A hit is counted when it is served, which spares the client a message to confirm it. A client
 * that then rejects the entry must submit anyway, and retracts the hit as it does. */
static void hit_serve(struct call *call, const struct answer *answer)
{
    if (is_counted(call))
        ledger_hit(&call->cache->state.ledger, call->owner, answer->key, answer->outcome, 1);
    if (answer->outcome != OUTCOME_REMOTE)
        metrics_observe(&call->cache->state.metrics, LATENCY_HIT, call->since);
    call_reply(call, MESSAGE_ANSWER, answer);
}

/* A worker loads the library that a submission names, so only a client that could do as much itself
 * may choose it. One in a container has other paths anyway. */
static bool compiler_choose(struct call *call, struct submission *submission)
{
    const struct cache_policy *policy = call->cache->policy;
    if (!call->peer->is_self) {
        if (submission->timeout_milliseconds - 1 >= policy->compile_milliseconds)
            submission->timeout_milliseconds = policy->compile_milliseconds;
        if (submission->memory_bytes - 1 >= policy->compile_bytes)
            submission->memory_bytes = policy->compile_bytes;
        submission->library = submission->builtins = "";
    }
    LIST_EACH (compiler, &policy->compilers) {
        if (text_equal(compiler->build, submission->query.build)) {
            submission->library = arena_text(&call->arena, compiler->library);
            submission->builtins = arena_text(&call->arena, compiler->builtins);
        }
    }
    return call->peer->is_self || *submission->library || !*submission->query.build;
}

static void miss_serve(struct call *call)
{
    struct submission *submission = submission_of(call);
    struct answer *explained = &call->reply.as_ANSWER;
    struct ledger *ledger = &call->cache->state.ledger;
    bool compiles = submission && submission->mode == SUBMIT_COMPILE;
    if (compiles && !call_park(call))
        return;
    if (submission && is_counted(call) && !submission->counted)
        ledger_count_by(ledger, call->owner, COUNTER_MISSES, explanation_cause(explained), 1);
    if (*call->search.wanted.query->label && is_counted(call))
        ledger_count_by(ledger, call->owner, COUNTER_MISSES, "label", 1);
    LIST_EACH (remark, &call->search.remarks)
        if (explained->reasons.count < MOST_REASONS)
            LIST_PUSH(&call->arena, &explained->reasons, *remark);

    if (!compiles)
        call_reply(call, MESSAGE_ANSWER, explained);
    else if (compiler_choose(call, submission))
        flight_join(call);
    else
        CALL_REFUSE(call, STATUS_DAEMON, "this kcached does not have your build of NVRTC");
}

static bool search_work(struct task *task, struct store *store, struct error *error)
{
    struct call *call = CONTAINER_OF(task, struct call, task);
    const struct scope *scope = &call->peer->scope;
    call->reply.as_ANSWER = (struct answer){0};
    return scope_search(store, &call->arena, scope, &call->search, error) &&
           (call->search.answer.outcome || !submission_of(call) ||
            explanation_make(store, &call->arena, scope, submission_of(call), &call->search,
                             &call->reply.as_ANSWER, error));
}

static void on_searched(struct task *task, const struct error *error);

static void search_start(struct call *call)
{
    call->generation = *hot_generation(&call->cache->state.hot, call->search.wanted.query->digest);
    call->task = (struct task){.work = search_work, .done = on_searched};
    lane_submit(call->cache->state.reader, &call->task);
}

static bool search_is_current(struct call *call)
{
    return call->generation ==
           *hot_generation(&call->cache->state.hot, call->search.wanted.query->digest);
}

static void miss_resume(struct call *call);

static void on_fetched(struct call *call, const struct answer *answer)
{
    if (answer && !call_is_moot(call))
        hit_serve(call, answer);
    else
        miss_resume(call);
}

static void miss_resume(struct call *call)
{
    const struct submission *submission = submission_of(call);
    if (call_is_moot(call)) {
        call_free(call);
    } else if (submission && !search_is_current(call) && !call->search.damaged.count &&
               call->searches++ < MOST_SEARCHES) {
        search_start(call); /* A flight may have landed in between; do not compile it twice. */
    } else if (submission && call->peer->tier && !call->asked_remote &&
               (submission->mode != SUBMIT_COMPILE || !flight_exists(call))) {
        call->asked_remote = true;
        fetch_begin(call, on_fetched);
    } else {
        miss_serve(call);
    }
}

static void on_searched(struct task *task, const struct error *error)
{
    struct call *call = CONTAINER_OF(task, struct call, task);
    struct cache *cache = call->cache;
    struct search *search = &call->search;
    if (error) {
        ledger_open_page(&cache->state.ledger); /* The writer mends a store before each task. */
        ledger_flush(&cache->state.ledger);
        LIST_PUSH(&call->arena, &search->remarks,
                  {"damaged", arena_text(&call->arena, error->text)});
    }
    LIST_EACH (suspect, &search->damaged)
        repair_start(cache, *suspect);

    if (!search->answer.outcome || call_is_moot(call)) {
        miss_resume(call);
        return;
    }
    if (search_is_current(call) && !search->wanted.compatible)
        hot_put(&cache->state.hot, &call->peer->scope, search->wanted.query, &search->answer);
    hit_serve(call, &search->answer);
}

void lookup_begin(struct call *call)
{
    static const struct rejections none;
    const struct query *query = &call->request.as_LOOKUP;
    bool by_label = *query->label; /* Labels move, so they are always read from the store. */
    const struct answer *answer =
        by_label ? NULL : hot_find(&call->cache->state.hot, &call->peer->scope, query);
    if (answer) {
        hit_serve(call, answer);
        return;
    }
    call->search.wanted = (struct wanted){query, &none, .compatible = by_label};
    search_start(call);
}

void submission_begin(struct call *call)
{
    struct submission *submission = &call->request.as_SUBMIT;
    struct cache *cache = call->cache;
    if (submission->mode > SUBMIT_UNCACHED ||
        (submission->mode == SUBMIT_UNCACHED && !cache->options.is_private)) {
        CALL_REFUSE(call, STATUS_UNSUPPORTED, "this daemon does not take submissions of mode %u",
                    (unsigned)submission->mode);
        return;
    }

    call->alone = submission->mode == SUBMIT_UNCACHED; /* Nothing can vouch for its result. */
    submission->query.digest = hash_of(submission->request);
    submission->query.label = "";
    submission->query.seeds_only = false;
    submission->query.purpose = LABEL_FETCH;
    if (!hash_is_zero(submission->retract))
        ledger_hit(&cache->state.ledger, call->owner, submission->retract,
                   submission->retract_outcome, -1);
    call->search.wanted =
        (struct wanted){&submission->query, &submission->rejections, submission->compatible};
    if (submission->mode != SUBMIT_UNCACHED)
        search_start(call);
    else if (call_park(call))
        flight_join(call);
}

void memo_accept(struct call *call)
{
    const struct memo *memo = &call->request.as_MEMO;
    hot_set_memo(&call->cache->state.hot, call->owner, memo);
    ledger_memo(&call->cache->state.ledger, call->owner, memo->key, memo->memo);
    call_free(call);
}
