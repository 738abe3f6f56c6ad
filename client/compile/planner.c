#include "client/compile/planner.h"

#include "proto/limits.h"

static void submission_fill(struct plan *plan, const struct settings *settings,
                            const struct wish *wish)
{
    const kcache_request *given = &wish->request;
    struct submission *submission = &plan->submission;
    submission->request = record_encode(&plan->arena, &request_schema, &plan->request);
    submission->query.digest = hash_of(submission->request);
    submission->timeout_milliseconds =
        given->timeout_ms ? given->timeout_ms : settings->compile_milliseconds;

    submission->memory_bytes = settings->compile_bytes;
    submission->label = wish->by_label ? NULL : given->label;
    submission->background = wish->prewarm;
    submission->leftover = wish->for_bundle;
    if (wish->by_label) {
        submission->query.seeds_only = settings->labels_from_seeds;
        submission->query.purpose = *settings->log ? LABEL_FETCH_LOGGED : LABEL_FETCH;
    }
    submission->query.any_build = settings->any_nvrtc && !wish->prewarm && *submission->query.build;

    /* With no toolchain there is nothing to do but serve what has been prewarmed. An import
     * compiles nothing, so it is always allowed. */
    bool cached_only = settings->cached_only || (given->flags & KCACHE_CACHED_ONLY);
    submission->compatible = (cached_only || plan->no_toolchain) &&
                             !(job_kinds[plan->request.kind].traits & JOB_NEEDS_NO_COMPILER);
    submission->mode = submission->compatible ? SUBMIT_CACHED_ONLY
                       : plan->uncacheable    ? SUBMIT_UNCACHED
                                              : SUBMIT_COMPILE;
    submission->compatible &= !wish->captured && !wish->prewarm;
}

static void plan_begin(struct plan *plan, const struct wish *wish, const char *untracked)
{
    const kcache_request *given = &wish->request;
    bool fetch = wish->by_label;
    plan->title = fetch                        ? arena_format(&plan->arena, "@%s", given->label)
                  : text_is_empty(given->path) ? "the source"
                                               : given->path;
    plan->roots.base = "";
    plan->notes = "";
    plan->uncacheable = untracked ? arena_text(&plan->arena, untracked) : NULL;
    plan->submission.query =
        (struct query){.build = "", .arch = "", .label = fetch ? given->label : ""};
}

/* The request was rewritten when it was recorded. Only the toolkit's headers and ours are live. */
static bool replay_prepare(struct plan *plan, struct groundwork *groundwork,
                           const struct wish *wish, struct error *error)
{
    struct groundwork own = {groundwork->client, true, wish->recording->toolchain};
    if (own.toolchain)
        groundwork = &own;
    plan->request = wish->recording->parts.request;
    plan->roots.recording = wish->recording;
    plan->roots.drop_marks = plan->request.rewrite;
    plan->submission.origin = wish->recording->parcel->origin;
    if (!plan_arch_choose(plan, groundwork->client, wish->request.arch, &(struct texts){0},
                          error) ||
        !plan_toolchain_choose(plan, groundwork, error))
        return false;
    LIST_PUSH(&plan->arena, &plan->roots.list, {.name = ROOT_STANDARD});
    if (groundwork->toolchain && groundwork->toolchain->includes.count)
        LIST_PUSH(&plan->arena, &plan->roots.list, {ROOT_TOOLKIT, groundwork->toolchain->includes});
    return true;
}

static bool request_prepare(struct plan *plan, struct groundwork *groundwork,
                            const struct wish *wish, struct error *error)
{
    static job_planner *const planners[] = {
#define X(number, name, verb, traits, plan, run) [number] = plan,
        JOB_KINDS(X)
#undef X
    };
    const kcache_request *given = &wish->request;
    struct request *request = &plan->request;
    if (wish->by_label && !*given->label)
        return FAIL(error, STATUS_INVALID, "the label to fetch is empty");
    if (given->flags & ~(uint64_t)(KCACHE_RAW | KCACHE_CACHED_ONLY))
        return FAIL(error, STATUS_INVALID, "the request's flags hold one that is unknown");

    request->name = text_is_empty(given->path) ? DEFAULT_PROGRAM_NAME : given->path;
    request->kind = wish->kind;
    if ((given->label && !label_check(given->label, error)) ||
        !plan_texts_borrow(&request->options, given->options, given->option_count, LIMIT_OPTIONS,
                           "options", error))
        return false;
    return wish->by_label
               ? plan_arch_choose(plan, groundwork->client, given->arch, &(struct texts){0}, error)
               : planners[wish->kind](plan, groundwork, wish, error);
}

bool plan_make(struct plan *plan, struct groundwork *groundwork, const struct wish *wish,
               const char *untracked, struct error *error)
{
    plan_begin(plan, wish, untracked);
    plan->wait = client_wait_limit(groundwork->client, wish->deadline);
    plan->roots.checks_content = text_equal(groundwork->client->settings.check, "content");
    if (!(wish->recording ? replay_prepare : request_prepare)(plan, groundwork, wish, error))
        return plan->arena.failed && FAIL_MEMORY(error);
    plan->submission.query.native |= wish->native;
    submission_fill(plan, &groundwork->client->settings, wish);
    return !plan->arena.failed || FAIL_MEMORY(error);
}
