#include "client/plan/planner.h"

#include "lib/config/key_files.h"
#include "proto/limits.h"

static void submission_fill(struct plan *plan, const struct settings *settings,
                            const struct job_spec *spec)
{
    const kcache_request *given = &spec->request;
    struct submission *submission = &plan->submission;
    submission->request = record_encode(&plan->arena, &request_schema, &plan->request);
    submission->query.digest = hash_of(submission->request);
    submission->timeout_milliseconds =
        given->timeout_ms ? given->timeout_ms : settings->compile_milliseconds;

    submission->memory_bytes = settings->compile_bytes;
    submission->label = spec->by_label || spec->for_bundle ? NULL : given->label;
    submission->query.publish_label = submission->label;
    submission->query.trust = key_file_stamp(settings->trusted_keys);
    submission->is_rebuilt = spec->recording;
    submission->background = spec->prewarm;
    submission->prefetch = spec->prefetch;
    if (spec->by_label) {
        submission->query.seeds_only = settings->labels_from_seeds;
        submission->query.purpose = *settings->log ? LABEL_FETCH_LOGGED : LABEL_FETCH;
    }
    unsigned traits = job_kinds[plan->request.kind].traits;
    bool callers_tool = traits & JOB_CALLERS_TOOL;
    submission->query.any_build =
        settings->any_nvrtc && !spec->prewarm && !callers_tool && *submission->query.build;

    /* With no toolchain there is nothing to do but serve what has been prewarmed. An import
     * compiles nothing, so it is always allowed. */
    bool cached_only = settings->cached_only || (given->flags & KCACHE_CACHED_ONLY);
    submission->compatible =
        (cached_only || plan->no_toolchain) && !(traits & JOB_NEEDS_NO_COMPILER);
    plan->may_compile = !submission->compatible;
    submission->mode = submission->compatible       ? SUBMIT_CACHED_ONLY
                       : traits & JOB_RUN_BY_CALLER ? SUBMIT_LEASE
                       : plan->uncacheable          ? SUBMIT_UNCACHED
                                                    : SUBMIT_COMPILE;
    submission->compatible &= !spec->intercepted && !spec->prewarm && !callers_tool;

    submission->recaches =
        settings->recache && !cached_only && !plan->no_toolchain && !spec->by_label;

    /* A get compiles nothing, and neither does a put. */
    submission->holder = spec->getter;
    submission->replaces = spec->puts;
    if (spec->getter)
        submission->timeout_milliseconds = spec->memoized->lease_ms;
    if (spec->getter || spec->puts)
        submission->mode = spec->puts ? SUBMIT_LEASE : SUBMIT_GET;
}

static void plan_begin(struct plan *plan, const struct job_spec *spec, const char *untracked)
{
    const kcache_request *given = &spec->request;
    bool fetch = spec->by_label;
    plan->title = fetch                        ? arena_format(&plan->arena, "@%s", given->label)
                  : text_is_empty(given->path) ? "the source"
                                               : given->path;
    plan->paths.base = "";
    plan->notes = "";
    plan->uncacheable = untracked ? arena_text(&plan->arena, untracked) : NULL;
    plan->submission.query =
        (struct query){.build = "", .arch = "", .label = fetch ? given->label : ""};
}

/* Plans a rebuild from a recording. The request was already rewritten when it was recorded. Only
 * the toolkit's headers and kcache's standard headers come from this machine. */
static bool rebuild_prepare(struct plan *plan, struct plan_context *planning,
                            const struct job_spec *spec, struct error *error)
{
    struct plan_context own = {planning->client, true, spec->recording->toolchain};
    if (own.toolchain)
        planning = &own;
    plan->request = spec->recording->parts.request;
    plan->paths.recording = spec->recording;
    plan->paths.strip_bom = plan->request.rewrite;
    plan->submission.origin = spec->recording->packed->origin;
    if (!plan_arch_choose(plan, planning->client, spec->request.arch, &(struct named_archs){0},
                          error) ||
        !plan_toolchain_choose(plan, planning, error))
        return false;
    LIST_PUSH(&plan->arena, &plan->paths.list, {.name = ROOT_STANDARD});
    if (planning->toolchain && planning->toolchain->includes.count)
        LIST_PUSH(&plan->arena, &plan->paths.list, {ROOT_TOOLKIT, planning->toolchain->includes});
    return true;
}

static bool request_prepare(struct plan *plan, struct plan_context *planning,
                            const struct job_spec *spec, struct error *error)
{
    static job_planner *const planners[] = {
#define X(number, name, verb, traits, plan, run) [number] = plan,
        JOB_KINDS(X)
#undef X
    };
    const kcache_request *given = &spec->request;
    struct request *request = &plan->request;
    if (spec->by_label && !*given->label)
        return FAIL(error, STATUS_INVALID, "the label to fetch is empty");
    if (given->flags & ~(uint64_t)(KCACHE_RAW | KCACHE_CACHED_ONLY | KCACHE_USE_NVCC))
        return FAIL(error, STATUS_INVALID, "the request's flags hold one that is unknown");

    request->name = text_is_empty(given->path) ? DEFAULT_PROGRAM_NAME : given->path;
    request->kind = spec->kind;
    if ((given->label && !label_check(given->label, error)) ||
        !plan_texts_borrow(&request->options, given->options, given->option_count, LIMIT_OPTIONS,
                           "options", error))
        return false;
    return spec->by_label ? plan_arch_choose(plan, planning->client, given->arch,
                                             &(struct named_archs){0}, error)
                          : planners[spec->kind](plan, planning, spec, error);
}

bool plan_make(struct plan *plan, struct plan_context *planning, const struct job_spec *spec,
               const char *untracked, struct error *error)
{
    plan_begin(plan, spec, untracked);
    plan->wait = client_wait_limit(planning->client, spec->deadline);
    if (!(spec->recording ? rebuild_prepare : request_prepare)(plan, planning, spec, error))
        return plan->arena.failed && FAIL_MEMORY(error);
    plan->submission.query.native |= spec->native;
    submission_fill(plan, &planning->client->settings, spec);
    return !plan->arena.failed || FAIL_MEMORY(error);
}
