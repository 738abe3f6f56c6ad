#include "client/request/pending.h"

#include "client/log.h"
#include "client/request/failure.h"

void request_release(struct pending_request *pending)
{
    kcache_artifact_free(pending->artifact);
    pending->artifact = NULL;
    plan_release(&pending->plan);
    arena_release(&pending->arena);
}

kcache_status request_report(struct pending_request *pending, kcache_artifact **artifact,
                             kcache_error **error)
{
    *artifact = pending->artifact;
    pending->artifact = NULL;
    kcache_status status =
        *artifact ? status_report(true, NULL, error)
                  : failure_report(&pending->error, pending->log ? pending->log : "", error);
    request_release(pending);
    return status;
}

void request_release_runner(struct pending_request *pending)
{
    if (!pending->runner || !pending->runner->release)
        return;
    pending->runner->release(pending->runner);
    pending->runner = NULL;
}

void request_drop_artifact(struct pending_request *pending)
{
    kcache_artifact_free(pending->artifact);
    pending->artifact = NULL;
}

void request_fail(struct pending_request *pending, const struct error *error)
{
    request_drop_artifact(pending);
    pending->error = *error;
    pending->stage = STAGE_DONE;
}

static bool get_has_missed(const struct pending_request *pending)
{
    return pending->spec.getter && !pending->artifact && pending->error.status == STATUS_NOT_CACHED;
}

const char *request_outcome_name(const struct pending_request *pending)
{
    static const char *const names[] = {
        [KCACHE_OUTCOME_COMPILED] = "compiled", [KCACHE_OUTCOME_HIT] = "hit",
        [KCACHE_OUTCOME_JOINED] = "joined",     [KCACHE_OUTCOME_SEED] = "seed",
        [KCACHE_OUTCOME_REMOTE] = "remote",
    };
    size_t outcome = pending->artifact ? pending->artifact->outcome : 0;
    return get_has_missed(pending)     ? "missed"
           : !outcome                  ? "failed"
           : outcome < COUNT_OF(names) ? names[outcome]
                                       : "hit";
}

static const char *place_describe(struct arena *arena, const char *place)
{
    return text_equal(place, "own")      ? "the user's store"
           : text_equal(place, "shared") ? "the shared entries"
                                         : arena_format(arena, "the seed %s", place);
}

void request_log(const struct pending_request *pending, const kcache_client *client)
{
    if (!*client->settings.log)
        return;
    struct arena arena = {0};
    struct pairs notes = {0};
    const kcache_artifact *artifact = pending->artifact;
    if (!artifact || !outcome_is_hit(artifact->outcome))
        LIST_EACH (reason, &pending->reasons)
            LIST_PUSH(&arena, &notes, *reason);
    if (!text_is_empty(pending->place))
        LIST_PUSH(&arena, &notes, {"from", place_describe(&arena, pending->place)});
    if (!text_is_empty(pending->hidden_place))
        LIST_PUSH(&arena, &notes,
                  {"hides", arena_format(&arena, "another entry with this label in %s",
                                         place_describe(&arena, pending->hidden_place))});
    if (pending->fallback)
        LIST_PUSH(&arena, &notes,
                  {pending->privately ? "private fallback" : "not stored", pending->fallback});
    if (!artifact && !get_has_missed(pending))
        LIST_PUSH(&arena, &notes,
                  {"error", arena_format(&arena, "%.*s", (int)strcspn(pending->error.text, "\n"),
                                         pending->error.text)});

    log_outcome(&client->settings,
                &(struct log_outcome){request_outcome_name(pending), pending->plan.title,
                                      artifact && !pending->spec.puts
                                          ? artifact->record.arch
                                          : pending->plan.submission.query.arch,
                                      artifact ? artifact->key.text : NULL, notes});
    arena_release(&arena);
}
