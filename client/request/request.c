#include "client/request/request.h"

#include "client/files/difference.h"
#include "client/plan/planner.h"
#include "client/request/failure.h"
#include "client/request/follow_up.h"
#include "client/request/lease_thread.h"
#include "client/request/outdated.h"
#include "client/transport/route.h"

#define MAX_RETRIES 3

/* Each rejection rules out at least one more entry, so only a faulty store reaches this limit. */
#define MAX_REJECTIONS 1000

/* A remote's entries are dear to fetch, so its rejection reports this many files. */
#define REMOTE_DIFFERENCES 64

static void miss_fail(struct pending_request *pending, const struct batch_context *context)
{
    request_drop_artifact(pending);
    failure_describe_miss(&pending->plan, &context->planning, &pending->spec, &pending->reasons,
                          &pending->error);
    pending->stage = STAGE_DONE;
}

void request_plan(struct pending_request *pending, struct batch_context *context,
                  const char *untracked)
{
    struct plan *plan = &pending->plan;
    struct error error;
    if (plan->piped.size) {
        pending->spec.request.source = (const char *)arena_copy(&pending->arena, plan->piped).data;
        pending->spec.request.source_size = pending->arena.failed ? 0 : plan->piped.size;
    }
    plan_release(plan);
    pending->stage = STAGE_LOOKUP;
    pending->log = "";
    pending->fallback = NULL;
    pending->manifest = (struct bytes){0};
    pending->reasons = (struct pairs){0};
    if (!plan_make(plan, &context->planning, &pending->spec, untracked, &error)) {
        request_fail(pending, &error);
        return;
    }

    /* A published answer does not say where a label was found, which the log reports. */
    if (context->explain)
        plan->submission.mode = SUBMIT_EXPLAIN;
    else if (!pending->spec.prewarm && plan->submission.query.purpose == LABEL_FETCH)
        published_name_set(context->planning.client, &plan->submission);
    if (context->explain || plan->uncacheable || pending->spec.puts || plan->submission.recaches)
        pending->stage = STAGE_SUBMIT;
    pending->privately |= context->planning.client->is_private || plan->uncacheable;
    if (!plan->uncacheable)
        return;
    LIST_PUSH(&plan->arena, &pending->reasons, {"uncacheable", plan->uncacheable});
    if (pending->spec.prewarm &&
        (!untracked || !request_sets_label(pending) || pending->spec.recording)) {
        error_set(&error, STATUS_INVALID, "%s cannot be cached: %s", plan->title,
                  plan->uncacheable);
        request_fail(pending, &error);
    } else if (!plan->may_compile || context->explain) {
        miss_fail(pending, context);
    }
}

void request_send(struct pending_request *pending, struct batch_context *context, uint32_t id)
{
    struct submission *submission = &pending->plan.submission;
    struct channel *channel = context->channel;
    pending->id = id;
    if (context->planning.client->has_own_mounts) /* The daemon was not told of the seeds. */
        submission->query.publish_as = (struct hash){{0}};
    if (pending->stage == STAGE_LOOKUP) {
        channel_send(channel, MESSAGE_LOOKUP, id, &submission->query);
    } else if (pending->stage == STAGE_COPY_TO_SHARED) {
        channel_send(channel, MESSAGE_PACK, id, &(struct pack){pending->key});
    } else if (pending->stage == STAGE_LABEL) {
        channel_send(channel, MESSAGE_LABEL, id,
                     &(struct labelling){pending->spec.request.label, pending->key});
    } else if (pending->stage == STAGE_UPLOAD) {
        channel_send(channel, MESSAGE_UPLOAD, id,
                     &(struct upload){pending->key, submission->query.arch});
    } else {
        if (!submission->origin && !pending->spec.request.source &&
            pending->spec.kind != JOB_LINK && pending->spec.kind != JOB_MEMOIZE)
            submission->origin = path_resolve(&pending->plan.arena, pending->spec.request.path);
        bool may_wait = submission->mode == SUBMIT_LEASE && !submission->replaces;
        submission->nested = may_wait && lease_thread_is_above();
        if (may_wait && !submission->nested)
            lease_thread_note_submission(submission->query.digest);
        channel_send(channel, MESSAGE_SUBMIT, id, submission);
        submission->retract = (struct hash){{0}};
    }
}

/* Moves the request to a private daemon, because the shared daemon is running but cannot do the
 * work as this process could. */
static void request_go_private(struct pending_request *pending, const kcache_client *client,
                               const char *reason)
{
    pending->privately = pending->copies_to_shared = true;
    if (reason)
        log_note(&client->settings, "%s goes to a private daemon: %s", pending->plan.title, reason);
}

static bool may_go_private(const struct pending_request *pending)
{
    return !pending->privately && !pending->spec.intercepted && !pending->spec.prewarm;
}

void request_abandon(struct pending_request *pending, kcache_client *client,
                     const struct error *error)
{
    /* A daemon with an empty store can still compile, or serve seeds and the remote. */
    bool private_can_serve =
        (pending->plan.submission.mode == SUBMIT_COMPILE && !pending->spec.by_label) ||
        pending->plan.submission.mode == SUBMIT_LEASE || client->settings.seeds.count ||
        *client->remote.address;
    bool final = error->status == STATUS_CANCELLED || error->status == STATUS_MEMORY ||
                 error->status == STATUS_TIMEOUT || error->status == STATUS_INVALID;
    if (pending->stage >= STAGE_COPY_TO_SHARED) {
        follow_up_fail(pending, client, error->text);
    } else if (final || !private_can_serve || !may_go_private(pending)) {
        request_fail(pending, error);
    } else {
        pending->privately = true;
        pending->fallback = arena_text(&pending->plan.arena, error->text);
    }
}

/* Handles a job that gave no artifact. The client can fix some causes, by planning the request
 * again or by using a private daemon. */
static void failure_handle(struct pending_request *pending, struct batch_context *context,
                           const struct failure *failure)
{
    struct error error;
    failure_raise(failure, &error);
    bool retry = error.status == STATUS_RETRY && pending->retries++ < MAX_RETRIES;
    bool untracked = error.status == STATUS_UNTRACKED && !pending->plan.uncacheable &&
                     !pending->spec.intercepted;
    /* A daemon outside this process's container may be unable to load this process's NVRTC. */
    bool unserved = error.status == STATUS_DAEMON || error.status == STATUS_TOOLCHAIN ||
                    error.status >= STATUS_RETRY;

    bool may_be_restricted = context->restricted && error.status != STATUS_INVALID &&
                             error.status != STATUS_TIMEOUT && error.status != STATUS_LIMIT;
    /* Another daemon would not change how a leased job ends. */
    if (pending->plan.submission.mode == SUBMIT_LEASE)
        unserved = may_be_restricted = false;
    if (retry || untracked) {
        context->planning.searched = false;
        request_plan(pending, context, untracked ? error.text : NULL);
        pending->plan.submission.counted = true;
    } else if ((unserved || may_be_restricted) && !pending->privately &&
               error.status != STATUS_UNTRACKED) {
        request_go_private(
            pending, context->planning.client,
            unserved ? error.text
                     : "it failed in a kcached that has tighter limits than this process");
    } else {
        request_drop_artifact(pending);
        failure_describe(&pending->plan, &context->planning, pending->log, &error, &pending->error);
        pending->stage = STAGE_DONE;
    }
}

/* Returns whether the request's daemon has not been told of the client's seeds and remote. */
static bool lacks_seeds(const struct pending_request *pending, const struct batch_context *context)
{
    return context->planning.client->has_own_mounts && !pending->privately;
}

/* `seen` and `cause` must live in the plan's arena. */
static void rejection_add(struct pending_request *pending, const struct answer *answer,
                          struct dependency seen, struct pair cause)
{
    struct plan *plan = &pending->plan;
    struct submission *submission = &plan->submission;
    if (!submission->rejections.count)
        submission->cause = cause;
    LIST_PUSH(&plan->arena, &submission->rejections, {answer->key, seen});

    if (!outcome_is_hit(answer->outcome))
        submission->counted = true;
    else if (submission->mode != SUBMIT_EXPLAIN)
        submission->retract = answer->key;
    submission->retract_outcome = answer->outcome;
    pending->stage = STAGE_SUBMIT;
}

/* The store narrows its search by the last rejection, which must be the first file that differs. */
static void differences_reject(struct pending_request *pending, const struct answer *answer,
                               const struct manifest *manifest,
                               const struct differences *differences)
{
    struct plan *plan = &pending->plan;
    struct pair cause =
        difference_explain(&plan->arena, &plan->paths, manifest, differences->items);
    for (size_t i = differences->count; i-- > 0;) {
        struct dependency seen = differences->items[i].now;
        seen.path = arena_text(&plan->arena, seen.path);
        rejection_add(pending, answer, seen, cause);
    }
}

/* Returns true if the request's new artifact was outdated, and has been dropped. */
static bool outdated_reject(struct pending_request *pending, const struct answer *answer,
                            const struct manifest *manifest)
{
    struct plan *plan = &pending->plan;
    const char *reason =
        pending->artifact && outcome_is_hit(answer->outcome)
            ? outdated_reason(&plan->arena, plan, &pending->artifact->record, manifest)
            : NULL;
    if (reason) {
        request_drop_artifact(pending);
        rejection_add(pending, answer, (struct dependency){""}, (struct pair){"outdated", reason});
    }
    return reason;
}

static bool answer_compare(const struct plan *plan, struct dependency_checker *checker,
                           struct arena *scratch, const struct answer *answer,
                           const struct manifest *manifest, struct comparison *comparison)
{
    struct path_map paths = plan->paths;
    paths.trusts_toolkit = answer->foreign && plan->submission.query.any_build;
    paths.trusts_standard_headers = plan->submission.compatible;
    bool reports_all =
        answer->outcome == OUTCOME_REMOTE && plan->submission.rejections.count < MAX_REJECTIONS / 2;
    return dependencies_compare(checker, scratch, &paths, manifest, answer->stat_cache,
                                reports_all ? REMOTE_DIFFERENCES : 1, comparison);
}

/* Returns whether the answer's manifest matches the client's files. If it does not, the request is
 * set to be submitted again. */
static bool answer_check(struct pending_request *pending, struct batch_context *context,
                         struct arena *scratch, const struct answer *answer,
                         const struct manifest *manifest)
{
    /* A compile takes so long that the file states from the lookups may be out of date. */
    struct dependency_checker fresh = {0};
    struct dependency_checker *checker =
        outcome_is_hit(answer->outcome) ? &context->checker : &fresh;
    struct plan *plan = &pending->plan;
    struct comparison comparison;
    bool compared = answer_compare(plan, checker, scratch, answer, manifest, &comparison);
    dependency_checker_release(&fresh);

    if (compared && comparison.differences.count) {
        differences_reject(pending, answer, manifest, &comparison.differences);
        if (lacks_seeds(pending, context))
            request_go_private(pending, context->planning.client, NULL);
    } else if (compared && comparison.fresher_stat_cache.size && !answer->failure.status)
        channel_send(context->channel, MESSAGE_STAT_CACHE, 0,
                     &(struct stat_cache){plan->submission.query, answer->key,
                                          comparison.fresher_stat_cache});

    struct error error;
    if (!compared || plan->arena.failed)
        error_set(&error, STATUS_MEMORY, "out of memory");
    else if (plan->submission.rejections.count > MAX_REJECTIONS)
        error_set(&error, STATUS_DAEMON, "kcached keeps offering entries that do not match");
    else
        return !comparison.differences.count;
    request_fail(pending, &error);
    return false;
}

static void reasons_keep(struct pending_request *pending, const struct answer *answer)
{
    struct arena *arena = &pending->plan.arena;
    if (answer->reasons.count)
        pending->reasons = (struct pairs){0};
    LIST_EACH (reason, &answer->reasons)
        LIST_PUSH(arena, &pending->reasons,
                  {arena_text(arena, reason->name), arena_text(arena, reason->value)});
    pending->nearest = answer->nearest;
}

static const char *log_map(struct pending_request *pending, const struct manifest *manifest,
                           const char *log)
{
    struct plan *plan = &pending->plan;
    if (!*log && !*plan->notes)
        return "";
    log = path_map_translate_log(&plan->arena, &plan->paths, plan->request.name, manifest, log);
    return arena_format(&plan->arena, "%s%s", plan->notes, log);
}

/* `owner` is as for artifact_new. */
static void artifact_take(struct pending_request *pending, const struct answer *answer,
                          const struct manifest *manifest, struct arena *owner)
{
    pending->key = answer->key;
    if (pending->spec.keeps_manifest)
        pending->manifest = arena_copy(&pending->plan.arena, answer->manifest);
    pending->place = arena_text(&pending->plan.arena, answer->place);
    pending->hidden_place = arena_text(&pending->plan.arena, answer->hidden_place);
    pending->sandbox = arena_text(&pending->plan.arena, answer->sandbox);
    if (*answer->unstored)
        pending->fallback = arena_text(&pending->plan.arena, answer->unstored);
    request_drop_artifact(pending);
    pending->artifact = artifact_new(answer, owner, &pending->error);
    if (pending->artifact) {
        artifact_restrict(&pending->artifact->record, pending->plan.submission.query.arch);
        pending->log = log_map(pending, manifest, pending->artifact->record.log);
        pending->log_padding = pending->artifact->record.log_padding;
        pending->artifact->log = arena_text(&pending->artifact->arena, pending->log);
        if (pending->artifact->arena.failed || pending->plan.arena.failed) {
            request_drop_artifact(pending);
            error_set(&pending->error, STATUS_MEMORY, "out of memory");
        }
    }
}

void request_try_published(struct pending_request *pending, struct batch_context *context)
{
    struct plan *plan = &pending->plan;
    const struct query *query = &plan->submission.query;
    if (pending->stage != STAGE_LOOKUP || pending->privately || hash_is_zero(query->publish_as))
        return;
    struct arena scratch = {0};
    struct published published;
    struct manifest manifest;
    struct comparison comparison;
    struct error ignored;
    const struct answer *answer = &published.answer;
    bool compared =
        published_open(&context->published, context->planning.client, query, &published) &&
        record_decode(&scratch, &manifest_schema, answer->manifest, &manifest, &ignored) &&
        answer_compare(plan, &context->checker, &scratch, answer, &manifest, &comparison);
    if (compared && comparison.differences.count) {
        differences_reject(pending, answer, &manifest, &comparison.differences);
    } else if (compared && !(query->is_handed && comparison.fresher_stat_cache.size)) {
        artifact_take(pending, answer, &manifest, &published.arena);
        if (!outdated_reject(pending, answer, &manifest)) {
            published_use(&context->published, &published, comparison.fresher_stat_cache);
            pending->stage = STAGE_DONE;
        }
    }
    plan->submission.retract = (struct hash){{0}}; /* The daemon counted no hit. */
    published_close(&published);
    arena_release(&scratch);
}

/* A hit may rely on an earlier search that found no toolchain, but a miss searches again. */
static bool toolchain_has_appeared(const struct pending_request *pending,
                                   struct plan_context *planning)
{
    if (!pending->plan.no_toolchain || pending->retries)
        return false;
    if (planning->remembered)
        planning->toolchain = client_toolchain(planning->client, &planning->no_toolchain);
    planning->remembered = false;
    return planning->toolchain;
}

/* Takes an artifact or a failed compile, whose manifest matches the client's files. */
static void result_take(struct pending_request *pending, struct batch_context *context,
                        struct arena *scratch, const struct answer *answer,
                        const struct manifest *manifest)
{
    if (!answer->failure.status) {
        artifact_take(pending, answer, manifest, NULL);
        if (!outdated_reject(pending, answer, manifest))
            follow_up_begin(pending, context, scratch, answer);
        return;
    }
    if (pending->spec.keeps_manifest)
        pending->manifest = arena_copy(&pending->plan.arena, answer->manifest);
    pending->log = log_map(pending, manifest, answer->failure.log);
    pending->log_padding = answer->failure.log_padding;
    failure_handle(pending, context, &answer->failure);
}

static void answer_handle(struct pending_request *pending, struct batch_context *context,
                          struct arena *scratch, const struct answer *answer)
{
    struct manifest manifest;
    struct error error;
    reasons_keep(pending, answer);
    request_release_runner(pending);
    if (lacks_seeds(pending, context) && (!answer->outcome || pending->spec.by_label)) {
        /* The seeds' labels come first. The store's answer is kept in case they have none. */
        if (answer->outcome)
            artifact_take(pending, answer, &(struct manifest){0}, NULL);
        request_go_private(pending, context->planning.client, NULL);
    } else if (!answer->outcome && pending->artifact && !reasons_blame_tier(&pending->reasons)) {
        pending->stage = STAGE_DONE;
    } else if (!answer->outcome && pending->stage == STAGE_LOOKUP && !pending->spec.by_label) {
        pending->stage = STAGE_SUBMIT;
    } else if (!answer->outcome && toolchain_has_appeared(pending, &context->planning)) {
        pending->retries++;
        request_plan(pending, context, NULL);
        pending->plan.submission.counted = true;
    } else if (!answer->outcome) {
        miss_fail(pending, context);
    } else if (!record_decode(scratch, &manifest_schema, answer->manifest, &manifest, &error)) {
        request_fail(pending, &error);
    } else if (answer->outcome == OUTCOME_JOINED && answer->failure.status &&
               answer->failure.status != STATUS_COMPILE) {
        /* The cause may be a file that the leader of the flight could not send, which no manifest
         * records. Such failures come quickly, so each client submits again and gets its own
         * result. */
        pending->plan.submission.counted = true;
    } else if (answer->outcome == OUTCOME_COMPILED ||
               answer_check(pending, context, scratch, answer, &manifest)) {
        result_take(pending, context, scratch, answer, &manifest);
    }
}

void request_receive(struct pending_request *pending, struct batch_context *context,
                     struct arena *scratch, unsigned type, const union message *reply)
{
    if (pending->stage >= STAGE_COPY_TO_SHARED)
        follow_up_receive(pending, context, scratch, type, reply);
    else if (type == MESSAGE_ANSWER)
        answer_handle(pending, context, scratch, &reply->as_ANSWER);
    else
        failure_handle(pending, context, &reply->as_FAILURE);
}
