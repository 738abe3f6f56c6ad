#include "client/request/memoize.h"

#include "client/exec.h"
#include "lib/base/clock.h"
#include "proto/limits.h"

#include <strings.h>

struct kcache_outputs {
    struct job_runner runner;
    const kcache_job *job;
    struct arena arena;
    struct tool_outputs list;
    struct error error; /* Why the job has no result. */
    bool done;
};

static bool word_check(const char *word, const char *what, struct error *error)
{
    size_t length = word ? strspn(word, WORD_CHARACTERS "-.") : 0;
    return (length && length <= LIMIT_WORD_BYTES && !word[length]) ||
           FAIL(error, STATUS_INVALID,
                "the name of %s is '%.80s', but must be 1 to %zu letters, digits, '_', '-' and '.'",
                what, word ? word : "", LIMIT_WORD_BYTES);
}

static bool output_check(const struct tool_outputs *list, const char *name, struct bytes content,
                         struct error *error)
{
    if (!word_check(name, "an output", error))
        return false;
    if (!content.data && content.size)
        return FAIL(error, STATUS_INVALID, "the data of the output '%s' is NULL", name);
    LIST_EACH (other, list)
        if (strcasecmp(other->name, name) == 0)
            return FAIL(error, STATUS_INVALID, "two outputs are named '%s'", name);
    return list->count < LIMIT_OUTPUTS ||
           FAIL(error, STATUS_LIMIT, "the outputs are past the limit of %zu", LIMIT_OUTPUTS);
}

void kcache_outputs_add(kcache_outputs *outputs, const char *name, const void *data, size_t size)
{
    struct arena *arena = &outputs->arena;
    if (!outputs->error.status &&
        output_check(&outputs->list, name, bytes_of(data, size), &outputs->error))
        LIST_PUSH(arena, &outputs->list,
                  {arena_text(arena, name), arena_copy(arena, bytes_of(size ? data : "", size))});
}

static bool outputs_make(kcache_outputs *outputs, const struct plan *plan)
{
    const kcache_job *job = outputs->job;
    const struct query *query = &plan->submission.query;
    uint64_t start = clock_microseconds();
    if (job->make(outputs, job->context) != 0)
        return FAIL(&outputs->error, STATUS_COMPILE, "%s failed", job->tool);
    if (outputs->error.status)
        return false;

    struct artifact artifact = {.digest = query->digest,
                                .name = plan->request.name,
                                .arch = query->arch,
                                .build = query->build,
                                .toolchain = plan->submission.library,
                                .compile_microseconds = plan->submission.replaces
                                                            ? job->made_in_ms * MILLISECOND
                                                            : clock_microseconds() - start,
                                .outputs = outputs->list};
    struct answer *answer = &outputs->runner.result.answer;
    answer->outcome = OUTCOME_COMPILED;
    answer->manifest = record_encode(&outputs->arena, &manifest_schema, &(struct manifest){0});
    if (!answer_set_artifact(&outputs->arena, answer, &artifact, &outputs->error))
        return false;
    return outputs->list.count ||
           FAIL(&outputs->error, STATUS_INVALID, "the function that makes the outputs added none");
}

static enum run_state runner_step(struct job_runner *runner, const struct plan *plan,
                                  int milliseconds)
{
    (void)milliseconds;
    kcache_outputs *outputs = CONTAINER_OF(runner, kcache_outputs, runner);
    if (!outputs->done && !outputs_make(outputs, plan))
        runner->result = (struct job_result){.answer.failure = failure_of(&outputs->error)};
    outputs->done = true;
    return RUN_DONE;
}

/* Returns true if the request failed because of the cache, and not because of its job. */
static bool cache_has_failed(const struct pending_request *pending, const kcache_outputs *outputs)
{
    enum status status = pending->error.status;
    return !pending->artifact && status != outputs->error.status && status != STATUS_CANCELLED &&
           pending->plan.submission.mode == SUBMIT_LEASE;
}

struct job_spec job_spec_of(const kcache_job *job)
{
    return (struct job_spec){JOB_MEMOIZE,
                             {.path = text_is_empty(job->name) ? job->tool : job->name,
                              .options = job->options,
                              .option_count = job->option_count},
                             .memoized = job};
}

void job_run(kcache_client *client, struct pending_request *pending)
{
    const kcache_job *job = pending->spec.memoized;
    kcache_outputs outputs = {{runner_step, .blocks = true}, job};
    pending->runner = &outputs.runner;
    batch_run(client, pending, 1, NULL);
    pending->runner = NULL;

    if (!pending->spec.puts && cache_has_failed(pending, &outputs)) {
        runner_step(&outputs.runner, &pending->plan, -1);
        if (outputs.error.status)
            pending->error = outputs.error;
        else
            pending->artifact = artifact_new(&outputs.runner.result.answer, NULL, &pending->error);
    }
    if (pending->artifact)
        exec_note_served(client, job->tool, pending->artifact, pending->key, &pending->reasons);
    else
        summary_add(job->tool, SUMMARY_FAILURE);
    arena_release(&outputs.arena);
}

static bool job_check(const kcache_job *job, struct error *error)
{
    if (!job->input && job->input_size)
        return FAIL(error, STATUS_INVALID, "the job's input is NULL");
    const char *const texts[] = {job->name, job->version};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (texts[i] && strnlen(texts[i], LIMIT_JOB_TEXT_BYTES + 1) > LIMIT_JOB_TEXT_BYTES)
            return FAIL(error, STATUS_LIMIT, "the job's %s is past the limit of %zu bytes",
                        i ? "version" : "name", LIMIT_JOB_TEXT_BYTES);
    return word_check(job->tool, "the tool", error);
}

bool job_read(const kcache_job *given, kcache_job *job, kcache_client **client, struct error *error)
{
    return (given || FAIL_NULL(error)) &&
           options_copy(job, sizeof *job, given, "kcache_job", error) && job_check(job, error) &&
           (*client = client_resolve(*client, error));
}

kcache_status kcache_memoize(kcache_client *client, const kcache_job *given,
                             kcache_artifact **artifact, kcache_error **error)
{
    kcache_job job;
    struct error cause;
    if (artifact)
        *artifact = NULL;
    bool ready = (artifact || FAIL_NULL(&cause)) && job_read(given, &job, &client, &cause) &&
                 (job.make || FAIL(&cause, STATUS_INVALID, "the job's make is NULL"));
    if (!ready)
        return failure_report(&cause, "", error);
    struct pending_request pending = {job_spec_of(&job)};
    job_run(client, &pending);
    return request_report(&pending, artifact, error);
}
