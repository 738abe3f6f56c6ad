/* Plans a job of kcache_memoize. The caller's word is the whole key, so no file is read. */
#include "client/plan/plan.h"
#include "lib/cuda/arch.h"
#include "proto/limits.h"

bool memoize_plan(struct plan *plan, struct plan_context *planning, const struct job_spec *spec,
                  struct error *error)
{
    struct arena *arena = &plan->arena;
    const kcache_job *job = spec->memoized;
    struct request *request = &plan->request;
    struct submission *submission = &plan->submission;

    /* Text is stored as the source, so that `kcache get` can show it. */
    struct bytes input = bytes_of(job->input ? job->input : "", job->input_size);
    if (input.size > LIMIT_FILE_BYTES || memchr(input.data, '\0', input.size))
        LIST_PUSH(arena, &request->inputs, hash_of(input));
    else
        request->source = (const char *)arena_copy(arena, input).data;
    LIST_PUSH(arena, &request->environment, {"tool", job->tool});

    submission->library = text_is_empty(job->version)
                              ? job->tool
                              : arena_format(arena, "%s %s", job->tool, job->version);
    submission->query.build =
        arena_text(arena, hash_format(hash_of(bytes_of_text(submission->library))).text);
    submission->query.arch = ARCH_ANY;
    if (text_is_empty(job->arch))
        return true;
    bool chosen =
        plan_arch_choose(plan, planning->client, job->arch, &(struct named_archs){0}, error);
    submission->query.native = false; /* An older GPU's entry is never accepted. */
    return chosen;
}
