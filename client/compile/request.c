#include "client/compile/request.h"

#include "client/compile/failure.h"
#include "client/compile/planner.h"
#include "client/transport/route.h"

#define MOST_RETRIES 3

/* Each rejection rules out at least one more entry, so only a store gone mad gets this far. */
#define MOST_REJECTIONS 1000

void item_release(struct item *item)
{
    kcache_artifact_free(item->artifact);
    item->artifact = NULL;
    plan_release(&item->plan);
    arena_release(&item->arena);
}

static void item_fail(struct item *item, const struct error *error)
{
    item->error = *error;
    item->stage = STAGE_DONE;
}

static void miss_fail(struct item *item, const struct item_context *context)
{
    failure_describe_miss(&item->plan, &context->groundwork, &item->wish, &item->reasons,
                          &item->error);
    item->stage = STAGE_DONE;
}

void item_plan(struct item *item, struct item_context *context, const char *untracked)
{
    struct plan *plan = &item->plan;
    struct error error;
    if (plan->piped.size) {
        item->wish.request.source = (const char *)arena_copy(&item->arena, plan->piped).data;
        item->wish.request.source_size = item->arena.failed ? 0 : plan->piped.size;
    }
    plan_release(plan);
    item->stage = STAGE_LOOKUP;
    item->log = "";
    item->fallback = NULL;
    item->reasons = (struct pairs){0};
    if (!plan_make(plan, &context->groundwork, &item->wish, untracked, &error)) {
        item_fail(item, &error);
        return;
    }

    if (context->explain)
        plan->submission.mode = SUBMIT_EXPLAIN;
    if (context->explain || plan->uncacheable)
        item->stage = STAGE_SUBMIT;
    item->privately |= context->groundwork.client->is_private || plan->uncacheable;
    if (!plan->uncacheable)
        return;
    LIST_PUSH(&plan->arena, &item->reasons, {"uncacheable", plan->uncacheable});
    if (item->wish.prewarm) {
        error_set(&error, STATUS_INVALID, "%s cannot be cached: %s", plan->title,
                  plan->uncacheable);
        item_fail(item, &error);
    } else if (plan->submission.mode != SUBMIT_UNCACHED) {
        miss_fail(item, context);
    }
}

void item_send(struct item *item, struct item_context *context, uint32_t id)
{
    struct submission *submission = &item->plan.submission;
    struct channel *channel = context->channel;
    if (item->stage == STAGE_LOOKUP) {
        channel_send(channel, MESSAGE_LOOKUP, id, &submission->query);
    } else if (item->stage == STAGE_HAND_BACK) {
        channel_send(channel, MESSAGE_PACK, id, &(struct pack){item->key});
    } else if (item->stage == STAGE_LABEL) {
        channel_send(
            channel, MESSAGE_LABEL, id,
            &(struct labelling){item->wish.request.label, item->key, item->wish.for_bundle});
    } else if (item->stage == STAGE_UPLOAD) {
        channel_send(channel, MESSAGE_UPLOAD, id,
                     &(struct upload){item->key, submission->query.arch});
    } else {
        if (!submission->origin && !item->wish.request.source && item->wish.kind != JOB_LINK)
            submission->origin = path_resolve(&item->plan.arena, item->wish.request.path);
        channel_send(channel, MESSAGE_SUBMIT, id, submission);
        submission->retract = (struct hash){{0}};
    }
}

/* From one stage that follows the artifact to the next that applies. */
static void stage_advance(struct item *item, const struct item_context *context)
{
    const struct wish *wish = &item->wish;
    bool keeps = item->artifact && !item->plan.uncacheable && !context->explain;
    bool labels = !text_is_empty(wish->request.label) && !wish->by_label;
    if (keeps && item->stage < STAGE_HAND_BACK && item->hands_back && !wish->by_label &&
        (labels || item->artifact->outcome != KCACHE_OUTCOME_SEED))
        item->stage = STAGE_HAND_BACK;
    else if (keeps && item->stage < STAGE_LABEL && labels && !item->hands_back)
        item->stage = STAGE_LABEL;
    else if (keeps && item->stage < STAGE_UPLOAD && wish->prewarm && !item->fallback &&
             item->artifact->outcome != KCACHE_OUTCOME_REMOTE)
        item->stage = STAGE_UPLOAD;
    else
        item->stage = STAGE_DONE;
}

/* A label or an upload that failed is a later miss, and no reason to withhold the kernel now. */
static void afterthought_fail(struct item *item, const char *problem)
{
    const char **place = item->stage == STAGE_UPLOAD ? &item->unuploaded : &item->fallback;
    if (!*place)
        *place = arena_text(&item->plan.arena, problem);
    item->stage = STAGE_DONE;
}

/* Puts what a private daemon made into the shared store, where later requests hit it. */
static void parcel_hand_back(struct item *item, struct item_context *context, struct arena *scratch,
                             struct parcel parcel)
{
    const char *label = item->wish.request.label;
    parcel.labels = (struct texts){&label, !text_is_empty(label), 0};
    parcel.leftovers = item->wish.for_bundle ? parcel.labels : (struct texts){0};
    parcel.tags = (struct texts){0};

    struct error error;
    struct connection *shared =
        connection_take(context->groundwork.client, ROUTE_SHARED, item->wish.deadline, &error);
    if (shared)
        channel_send(&shared->channel, MESSAGE_DEPOSIT, 0, &parcel);
    if (shared && connection_await(shared, item->wish.deadline, scratch, MESSAGE_REPORT,
                                   &(struct report){0}, &error)) {
        connection_return(shared);
        stage_advance(item, context);
    } else {
        connections_free(shared);
        afterthought_fail(item, error.text);
    }
}

/* The shared daemon is there, but cannot do the work as this process could. */
static void item_go_private(struct item *item, const kcache_client *client, const char *reason)
{
    item->privately = item->hands_back = true;
    if (reason)
        log_note(&client->settings, "%s goes to a private daemon: %s", item->plan.title, reason);
}

static bool may_go_private(const struct item *item)
{
    return !item->privately && !item->wish.captured && !item->wish.prewarm;
}

void item_abandon(struct item *item, const kcache_client *client, const struct error *error)
{
    /* A daemon with an empty store can still compile, or serve seeds and the remote. */
    bool helps = (item->plan.submission.mode == SUBMIT_COMPILE && !item->wish.by_label) ||
                 client->settings.seeds.count || *client->site.address;
    bool final = error->status == STATUS_CANCELLED || error->status == STATUS_MEMORY ||
                 error->status == STATUS_TIMEOUT || error->status == STATUS_INVALID;
    if (item->stage >= STAGE_HAND_BACK) {
        afterthought_fail(item, error->text);
    } else if (final || !helps || !may_go_private(item)) {
        item_fail(item, error);
    } else {
        item->privately = true;
        item->fallback = arena_text(&item->plan.arena, error->text);
    }
}

/* The daemon did not get as far as a result. Some of its reasons have a remedy on this side. */
static void failure_handle(struct item *item, struct item_context *context,
                           const struct failure *failure)
{
    struct error error;
    failure_raise(failure, &error);
    bool retry = error.status == STATUS_RETRY && item->retries++ < MOST_RETRIES;
    bool untracked =
        error.status == STATUS_UNTRACKED && !item->plan.uncacheable && !item->wish.captured;
    /* A daemon outside our container may not be able to load the NVRTC that we see. */
    bool unserved = error.status == STATUS_DAEMON || error.status == STATUS_TOOLCHAIN ||
                    error.status >= STATUS_RETRY;

    bool starved = context->restricted && error.status != STATUS_INVALID &&
                   error.status != STATUS_TIMEOUT && error.status != STATUS_LIMIT;
    if (retry || untracked) {
        context->groundwork.searched = false;
        item_plan(item, context, untracked ? error.text : NULL);
        item->plan.submission.counted = true;
    } else if ((unserved || starved) && !item->privately && error.status != STATUS_UNTRACKED) {
        item_go_private(item, context->groundwork.client,
                        unserved
                            ? error.text
                            : "it failed in a kcached that has tighter limits than this process");
    } else {
        failure_describe(&item->plan, &context->groundwork, item->log, &error, &item->error);
        item->stage = STAGE_DONE;
    }
}

/* Whether the daemon that was asked has not been told of the client's seeds and remote. */
static bool lacks_seeds(const struct item *item, const struct item_context *context)
{
    return context->groundwork.client->has_own_mounts && !item->privately;
}

static void rejection_add(struct item *item, const struct answer *answer,
                          const struct manifest *manifest, const struct difference *difference)
{
    struct plan *plan = &item->plan;
    struct submission *submission = &plan->submission;
    struct rejection rejection = {answer->key, difference->now};
    rejection.seen.path = arena_text(&plan->arena, rejection.seen.path);
    if (!submission->rejections.count)
        submission->cause = difference_explain(&plan->arena, &plan->roots, manifest, difference);
    LIST_PUSH(&plan->arena, &submission->rejections, rejection);

    if (!outcome_is_hit(answer->outcome))
        submission->counted = true;
    else if (submission->mode != SUBMIT_EXPLAIN)
        submission->retract = answer->key;
    submission->retract_outcome = answer->outcome;
    item->stage = STAGE_SUBMIT;
}

/* Whether the answer was made from files like ours. If not, the item is set to ask again. */
static bool answer_check(struct item *item, struct item_context *context, struct arena *scratch,
                         const struct answer *answer, const struct manifest *manifest)
{
    /* A compile takes long enough that what the lookups saw is no longer worth going by. */
    struct survey fresh = {0};
    struct survey *survey = outcome_is_hit(answer->outcome) ? &context->survey : &fresh;
    struct plan *plan = &item->plan;
    struct roots roots = plan->roots;
    roots.trusts_toolkit = answer->foreign && plan->submission.query.any_build;
    struct comparison comparison;
    bool compared = survey_compare(survey, scratch, &roots, manifest, answer->memo, 1, &comparison);
    survey_release(&fresh);

    if (compared && comparison.differences.count) {
        rejection_add(item, answer, manifest, comparison.differences.items);
        if (lacks_seeds(item, context))
            item_go_private(item, context->groundwork.client, NULL);
    } else if (compared && comparison.fresher_memo.size && !answer->failure.status)
        channel_send(context->channel, MESSAGE_MEMO, 0,
                     &(struct memo){plan->submission.query, answer->key, comparison.fresher_memo});

    struct error error;
    if (!compared || plan->arena.failed)
        error_set(&error, STATUS_MEMORY, "out of memory");
    else if (plan->submission.rejections.count > MOST_REJECTIONS)
        error_set(&error, STATUS_DAEMON, "kcached keeps offering entries that do not match");
    else
        return !comparison.differences.count;
    item_fail(item, &error);
    return false;
}

static void reasons_keep(struct item *item, const struct answer *answer)
{
    struct arena *arena = &item->plan.arena;
    if (answer->reasons.count)
        item->reasons = (struct pairs){0};
    item->nearest = answer->nearest;
    LIST_EACH (reason, &answer->reasons)
        LIST_PUSH(arena, &item->reasons,
                  {arena_text(arena, reason->name), arena_text(arena, reason->value)});
}

static const char *log_map(struct item *item, const struct manifest *manifest, const char *log)
{
    struct plan *plan = &item->plan;
    if (!*log && !*plan->notes)
        return "";
    log = roots_map_log(&plan->arena, &plan->roots, plan->request.name, manifest, log);
    return arena_format(&plan->arena, "%s%s", plan->notes, log);
}

static void artifact_take(struct item *item, struct item_context *context,
                          const struct answer *answer, const struct manifest *manifest)
{
    item->artifact = artifact_new(answer, &item->error);
    if (item->artifact) {
        artifact_restrict(&item->artifact->record, item->plan.submission.query.arch);
        item->log = log_map(item, manifest, item->artifact->record.log);
        item->log_padding = item->artifact->record.log_padding;
        item->artifact->log = arena_text(&item->artifact->arena, item->log);
        if (item->artifact->arena.failed || item->plan.arena.failed) {
            kcache_artifact_free(item->artifact);
            item->artifact = NULL;
            error_set(&item->error, STATUS_MEMORY, "out of memory");
        }
    }
    item->key = answer->key;
    item->place = arena_text(&item->plan.arena, answer->place);
    item->hidden_place = arena_text(&item->plan.arena, answer->hidden_place);
    item->confinement = arena_text(&item->plan.arena, answer->confinement);
    if (*answer->unstored)
        item->fallback = arena_text(&item->plan.arena, answer->unstored);
    stage_advance(item, context);
}

static void answer_handle(struct item *item, struct item_context *context, struct arena *scratch,
                          const struct answer *answer)
{
    struct manifest manifest;
    struct error error;
    reasons_keep(item, answer);
    if (lacks_seeds(item, context) && (!answer->outcome || answer->leftover)) {
        item_go_private(item, context->groundwork.client, NULL);
    } else if (!answer->outcome && item->stage == STAGE_LOOKUP && !item->wish.by_label) {
        item->stage = STAGE_SUBMIT;
    } else if (!answer->outcome) {
        miss_fail(item, context);
    } else if (!record_decode(scratch, &manifest_schema, answer->manifest, &manifest, &error)) {
        item_fail(item, &error);
    } else if (answer->outcome == OUTCOME_JOINED && answer->failure.status &&
               answer->failure.status != STATUS_COMPILE) {
        /* It may be down to a file that the other client could not supply, which no manifest
         * records. Such failures come quickly, so each client has its own. */
        item->plan.submission.counted = true;
    } else if (answer->outcome == OUTCOME_COMPILED ||
               answer_check(item, context, scratch, answer, &manifest)) {
        if (!answer->failure.status) {
            artifact_take(item, context, answer, &manifest);
            return;
        }
        item->log = log_map(item, &manifest, answer->failure.log);
        item->log_padding = answer->failure.log_padding;
        failure_handle(item, context, &answer->failure);
    }
}

void item_receive(struct item *item, struct item_context *context, struct arena *scratch,
                  unsigned type, const union message *reply)
{
    if (item->stage >= STAGE_HAND_BACK && type == MESSAGE_FAILURE)
        afterthought_fail(item, reply->as_FAILURE.text);
    else if (item->stage == STAGE_HAND_BACK)
        parcel_hand_back(item, context, scratch, reply->as_PARCEL);
    else if (item->stage >= STAGE_LABEL)
        stage_advance(item, context);
    else if (type == MESSAGE_ANSWER)
        answer_handle(item, context, scratch, &reply->as_ANSWER);
    else
        failure_handle(item, context, &reply->as_FAILURE);
}

const char *item_outcome_name(const struct item *item)
{
    static const char *const names[] = {
        [KCACHE_OUTCOME_COMPILED] = "compiled", [KCACHE_OUTCOME_HIT] = "hit",
        [KCACHE_OUTCOME_JOINED] = "joined",     [KCACHE_OUTCOME_SEED] = "seed",
        [KCACHE_OUTCOME_REMOTE] = "remote",
    };
    size_t outcome = item->artifact ? item->artifact->outcome : 0;
    return !outcome ? "failed" : outcome < COUNT_OF(names) ? names[outcome] : "hit";
}

static const char *place_describe(struct arena *arena, const char *place)
{
    return text_equal(place, "own")      ? "the user's store"
           : text_equal(place, "shared") ? "the shared entries"
                                         : arena_format(arena, "the seed %s", place);
}

void item_log(const struct item *item, const kcache_client *client)
{
    if (!*client->settings.log)
        return;
    struct arena arena = {0};
    struct pairs notes = {0};
    const kcache_artifact *artifact = item->artifact;
    if (!artifact || !outcome_is_hit(artifact->outcome))
        LIST_EACH (reason, &item->reasons)
            LIST_PUSH(&arena, &notes, *reason);
    if (!text_is_empty(item->place))
        LIST_PUSH(&arena, &notes, {"from", place_describe(&arena, item->place)});
    if (!text_is_empty(item->hidden_place))
        LIST_PUSH(&arena, &notes,
                  {"hides", arena_format(&arena, "another entry with this label in %s",
                                         place_describe(&arena, item->hidden_place))});
    if (item->fallback)
        LIST_PUSH(&arena, &notes,
                  {item->privately ? "private fallback" : "not stored", item->fallback});
    if (!artifact)
        LIST_PUSH(&arena, &notes,
                  {"error", arena_format(&arena, "%.*s", (int)strcspn(item->error.text, "\n"),
                                         item->error.text)});

    log_outcome(
        &client->settings,
        &(struct log_outcome){item_outcome_name(item), item->plan.title,
                              artifact ? artifact->record.arch : item->plan.submission.query.arch,
                              artifact ? artifact->key.text : NULL, notes});
    arena_release(&arena);
}
