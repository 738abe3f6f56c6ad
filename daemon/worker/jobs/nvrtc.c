#include "daemon/worker/jobs/nvrtc.h"

#include "daemon/worker/jobs/nvcc_differences.h"
#include "daemon/worker/jobs/nvrtc_attempt.h"
#include "daemon/worker/jobs/nvrtc_retry.h"
#include "daemon/worker/pch/pch.h"

static bool result_raise(struct job *job, int result)
{
    struct error *error = &job->error;
    const char *log = job->artifact.log ? job->artifact.log : "";
    switch (result) {
    case NVRTC_ERROR_COMPILATION:
        return FAIL(error, STATUS_COMPILE, "it does not compile");
    case NVRTC_ERROR_INVALID_OPTION:
        log = text_after(log, "nvrtc: error: ") ? text_after(log, "nvrtc: error: ") : log;
        return FAIL(error, STATUS_INVALID,
                    "%s refuses an option or the architecture (%.*s): correct it, or leave it out",
                    job->artifact.toolchain, (int)strcspn(log, "\n"), log);
    case NVRTC_ERROR_INVALID_INPUT:
        return FAIL(error, STATUS_INVALID,
                    "two in-memory headers have one name, or one has the source's: rename it");
    case NVRTC_ERROR_OUT_OF_MEMORY:
        return FAIL(error, STATUS_MEMORY, "NVRTC ran out of memory: lower KCACHE_WORKERS");
    case NVRTC_ERROR_BUILTIN_OPERATION_FAILURE:
        return FAIL(error, STATUS_TOOLCHAIN, "NVRTC cannot use %s: reinstall it",
                    job->submission.builtins);
    default:
        return FAIL(error, STATUS_CRASHED, "NVRTC failed with %s", nvrtc_describe(result));
    }
}

/* Compiles until the source compiles or no fix is left. Returns the last nvrtcResult. */
static int attempts_run(struct job *job, struct retry_fixes *fixes, unsigned *attempts)
{
    int result;
    do {
        struct attempt attempt = {&job->vfs, job->request.source,
                                  .expressions = job->request.expressions};
        retry_fixes_apply(fixes, job, &attempt.options);
        result = nvrtc_attempt(job, &attempt);
        ++*attempts;
    } while (!job->vfs.error.status &&
             retry_fixes_add(fixes, job, result == NVRTC_ERROR_COMPILATION));
    return result;
}

bool nvrtc_compile(struct job *job)
{
    if (!nvrtc_load(job) || !nvrtc_arch_choose(job))
        return false;

    struct retry_fixes fixes = {0};
    if (pch_try(job)) {
        differences_warn(job, &fixes);
        return true;
    }

    struct vfs *vfs = &job->vfs;
    unsigned attempts = 0;
    int result = attempts_run(job, &fixes, &attempts);
    if (result == NVRTC_ERROR_COMPILATION && !vfs->error.status &&
        predefined_macros_may_be_at_fault(job)) {
        const char *log = job->artifact.log;
        fixes = (struct retry_fixes){.without_macros = true};
        if (attempts_run(job, &fixes, &attempts) == NVRTC_SUCCESS)
            result = NVRTC_SUCCESS;
        else
            job->artifact.log = log;
    }

    if (result == NVRTC_SUCCESS && !vfs->saw_program && !vfs->real_disk)
        vfs_refuse(vfs, "the kernel directly", "its files");
    if (vfs->error.status) {
        job->error = vfs->error;
        job->artifact.log = "";
        return false;
    }
    if (result == NVRTC_SUCCESS && attempts == 1)
        pch_record(job);
    if (result == NVRTC_SUCCESS)
        differences_warn(job, &fixes);
    return result == NVRTC_SUCCESS || result_raise(job, result);
}
