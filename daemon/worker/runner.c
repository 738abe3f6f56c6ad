#include "daemon/worker/runner.h"

#include "daemon/worker/jobs/import.h"
#include "daemon/worker/jobs/nvjitlink.h"
#include "daemon/worker/jobs/nvrtc.h"
#include "daemon/worker/pch/pch.h"
#include "daemon/worker/sandbox.h"
#include "lib/base/clock.h"
#include "lib/base/version.h"
#include "lib/cuda/nvrtc_options.h"

#include <errno.h>
#include <lz4.h>
#include <seccomp.h>
#include <stdlib.h>
#include <unistd.h>

static bool (*const runners[])(struct job *job) = {
#define X(number, name, verb, traits, plan, run) [number] = run,
    JOB_KINDS(X)
#undef X
};

/* The digest covers only the hashes of the inputs, so the inputs must match those hashes. */
static bool inputs_check(struct job *job)
{
    const struct hashes *hashes = &job->request.inputs;
    const struct contents *inputs = &job->submission.inputs;
    bool same = hashes->count == inputs->count;
    for (size_t i = 0; same && i < hashes->count; i++)
        same = hash_equal(hashes->items[i], hash_of(inputs->items[i]));
    return same ||
           FAIL(&job->error, STATUS_INVALID, "the inputs changed while they were being sent");
}

static bool libraries_check(struct job *job)
{
    const struct scmp_version *seccomp = seccomp_version();
    return version_check("LZ4", LZ4_versionString(), MINIMUM_LIBLZ4, STATUS_TOOLCHAIN,
                         &job->error) &&
           version_check("libseccomp",
                         arena_format(&job->arena, "%u.%u", seccomp->major, seccomp->minor),
                         MINIMUM_LIBSECCOMP, STATUS_TOOLCHAIN, &job->error);
}

static bool job_read(struct job *job, const struct frame *frame)
{
    struct submission *submission = &job->submission;
    if (!frame_decode_copy(&job->arena, frame, submission, &job->error) ||
        !record_decode(&job->arena, &request_schema, submission->request, &job->request,
                       &job->error) ||
        !arch_parse(submission->query.arch, &job->arch, &job->error))
        return false;

    if (job->request.kind >= JOB_KIND_COUNT || !runners[job->request.kind])
        return FAIL(&job->error, STATUS_UNSUPPORTED, "that request needs a newer kcached");

    const char *option = options_find(&job->request.options, OPTION_UNKNOWN);
    if (!option)
        option = options_find(&job->request.options, OPTION_ARCH);
    job->vfs.real_disk = submission->mode == SUBMIT_UNCACHED;
    return !option || job->vfs.real_disk ||
           FAIL(&job->error, STATUS_UNTRACKED, "the option %s cannot be cached", option);
}

/* Sets the environment and the working folder, so that the compiler sees nothing that the digest
 * does not cover. */
static bool environment_set(struct job *job)
{
    clearenv();
    LIST_EACH (variable, &job->request.environment) {
        /* Other variables could make the compiler read or write files. */
        if (!text_equal(variable->name, "PWD") &&
            !(job->vfs.real_disk && text_equal(variable->name, TIME_ZONE_VARIABLE)) &&
            !texts_contain(&(struct texts){compiler_variables, COUNT_OF(compiler_variables), 0},
                           variable->name))
            return FAIL(&job->error, STATUS_UNSUPPORTED,
                        "the variable %s is not passed to the compiler", variable->name);
        setenv(variable->name, variable->value, true);
    }

    const char *folder = job->vfs.real_disk ? job->request.folder : "/";
    return chdir(folder) == 0 ||
           FAIL(&job->error, STATUS_IO, "cannot enter %s: %s", folder, error_describe(errno));
}

static bool artifact_finish(struct job *job, uint64_t microseconds, struct answer *answer)
{
    struct artifact *artifact = &job->artifact;
    artifact->digest = hash_of(job->submission.request);
    artifact->name = *job->request.name ? job->request.name : DEFAULT_PROGRAM_NAME;
    artifact->arch = arena_text(&job->arena, arch_format(job->arch).text);
    artifact->build = job->submission.query.build;
    artifact->compile_microseconds = microseconds;
    return answer_set_artifact(&job->arena, answer, artifact, &job->error);
}

bool job_run(struct channel *daemon, const struct frame *frame)
{
    struct job job = {0};
    job.files = (struct client_files){&job.arena, daemon};
    job.vfs = (struct vfs){.arena = &job.arena, .files = &job.files, .request = &job.request};

    uint64_t start = clock_microseconds();
    bool made = libraries_check(&job) && job_read(&job, frame) && inputs_check(&job) &&
                environment_set(&job) && runners[job.request.kind](&job);

    struct job_result result = {.answer.outcome = OUTCOME_COMPILED,
                                .precompiled = job.precompiled,
                                .has_pch = pch_is_held()};
    result.answer.manifest = record_encode(&job.arena, &manifest_schema, &job.vfs.manifest);
    result.answer.sandbox = sandbox_describe(&job.arena);
    result.answer.stat_cache = buffer_bytes(&job.vfs.stat_cache);
    if (made && artifact_finish(&job, clock_microseconds() - start, &result.answer)) {
        result.inputs = job.vfs.inputs;
    } else {
        result.answer.artifact = (struct bytes){0};
        result.answer.failure = failure_of(&job.error);
        result.answer.failure.log = job.artifact.log;
        result.answer.failure.log_padding = job.artifact.log_padding;
    }

    /* After these failures the toolchain is half loaded, or its state cannot be trusted. */
    enum status status = (enum status)result.answer.failure.status;
    result.last = job.must_exit || status == STATUS_TOOLCHAIN || status == STATUS_RETRY ||
                  status == STATUS_CRASHED || status == STATUS_MEMORY;
    channel_send(daemon, MESSAGE_JOB_RESULT, 0, &result);

    vfs_release(&job.vfs);
    client_files_release(&job.files);
    arena_release(&job.arena);
    return !result.last;
}
