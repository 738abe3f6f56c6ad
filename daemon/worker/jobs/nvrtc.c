#include "daemon/worker/jobs/nvrtc.h"

#include "daemon/worker/jobs/nvrtc_attempt.h"
#include "daemon/worker/jobs/nvrtc_checks.h"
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

/* Code that was written for NVRTC may need the toolkit's own 64-bit types. If it includes no
 * stand-in, it then means what it means to plain NVRTC. Returns an nvrtcResult. */
static int toolkit_integers_try(struct job *job, struct retry_fixes *fixes, unsigned *attempts)
{
    const char *log = job->artifact.log;
    if (!job->vfs.has_narrowed || manifest_has_stand_in(&job->vfs.manifest) ||
        (!strstr(log, "long") && !strstr(log, "64_t") && !strstr(log, "ptr_t")))
        return NVRTC_ERROR_COMPILATION;

    job->vfs.keeps_integers = true;
    if (attempts_run(job, fixes, attempts) == NVRTC_SUCCESS)
        return NVRTC_SUCCESS;
    job->artifact.log = log;
    return NVRTC_ERROR_COMPILATION;
}

/* Returns an nvrtcResult. */
static int ordinary_compile(struct job *job, struct retry_fixes *fixes)
{
    struct vfs *vfs = &job->vfs;
    unsigned attempts = 0;
    int result = attempts_run(job, fixes, &attempts);
    if (result == NVRTC_ERROR_COMPILATION && !vfs->error.status)
        result = toolkit_integers_try(job, fixes, &attempts);

    if (result == NVRTC_SUCCESS && !vfs->saw_program && !vfs->real_disk)
        vfs_refuse(vfs, "the kernel directly", "its files");
    if (result == NVRTC_SUCCESS && attempts == 1 && !vfs->error.status)
        pch_record(job);
    return result;
}

bool nvrtc_compile(struct job *job)
{
    if (!nvrtc_load(job) || !nvrtc_arch_choose(job))
        return false;

    struct retry_fixes fixes = {0};
    int result = pch_try(job) ? NVRTC_SUCCESS : ordinary_compile(job, &fixes);
    bool compiled = stand_ins_check(job, &fixes, result == NVRTC_SUCCESS) &&
                    (result == NVRTC_SUCCESS || result_raise(job, result)) &&
                    pow_check(job, &fixes) && clock_check(job, &fixes) &&
                    host_variables_check(job, &fixes);
    if (!job->vfs.error.status)
        return compiled;
    job->error = job->vfs.error;
    job->artifact.log = "";
    return false;
}
