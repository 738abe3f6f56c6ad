#include "daemon/worker/jobs/nvrtc_checks.h"

#include "daemon/worker/jobs/nvrtc_attempt.h"
#include "lib/cuda/source_text.h"

#define DEFAULT_DEVICE_OPTION "--device-as-default-execution-space"

/* With debug information the toolkit's headers have their real paths, which the options name. */
static bool is_system_header(const struct job *job, const char *path)
{
    LIST_EACH (option, &job->request.options) {
        const char *folder = text_after(*option, "-Xcudafe=--sys_include=");
        if (folder && text_after(path, folder))
            return true;
    }
    return text_after(path, ROOT_STANDARD);
}

static const char *mention_find(const struct job *job, const char *const *words, bool users_only)
{
    const char *found = request_mentions(&job->request, words);
    size_t index = 0;
    LIST_EACH (dependency, &job->vfs.manifest.dependencies) {
        if (found || dependency->kind != PATH_FILE || index == job->vfs.inputs.count)
            continue;
        struct bytes text = job->vfs.inputs.items[index++];
        if (!users_only || !is_system_header(job, dependency->path))
            found = source_mentions(text, words);
    }
    return found;
}

bool clock_check(struct job *job)
{
    const char *macro = job->vfs.real_disk ? NULL : mention_find(job, CLOCK_MACROS, false);
    return !macro || FAIL(&job->error, STATUS_UNTRACKED, "it uses %s", macro);
}

bool stand_ins_check(struct job *job, const struct retry_fixes *fixes)
{
    static const char *const wide[] = {"__int128", "__int128_t", "__uint128_t", NULL};
    if (!manifest_has_stand_in(&job->vfs.manifest))
        return true;
    const char *name = mention_find(job, (const char *const[]){FAST_INTEGER_NAMES, NULL}, true);
    if (!name && fixes->libcudacxx)
        name = mention_find(job, wide, true);
    if (!name)
        return true;
    job->artifact.log = arena_format(
        &job->arena,
        "error: kcache's standard headers cannot give %s the meaning that it has under "
        "nvcc: avoid it, or use --compiler nvcc\n",
        name);
    return FAIL(&job->error, STATUS_COMPILE, "it does not compile");
}

/* LTO IR does not show its variables. */
static bool may_have_variables(const struct image *image)
{
    LIST_EACH (variable, &image->variables)
        if (!symbol_is_in_library(variable))
            return true;
    return !*image->ptx || strstr(image->ptx, ".extern .global");
}

/* Returns the options without the one that kcache added for constexpr functions. Returns none if it
 * added no such option, or if the user gave that option too. */
static struct texts strict_options_make(struct job *job, const struct retry_fixes *fixes)
{
    struct retry_fixes others = *fixes;
    struct texts given = {0};
    struct texts strict = {0};
    others.default_device = false;
    retry_fixes_apply(&others, job, &given);
    LIST_EACH (option, &given)
        if (!text_equal(*option, DEFAULT_DEVICE_OPTION))
            LIST_PUSH(&job->arena, &strict, *option);

    size_t translated = texts_contain(&given, "-D__CUDACC_RELAXED_CONSTEXPR__");
    bool added = translated ? given.count - strict.count == 1 : fixes->default_device;
    LIST_PUSH(&job->arena, &strict, "-Xcudafe=--error_limit=1000000");
    return added && job->request.rewrite ? strict : (struct texts){0};
}

bool host_variables_check(struct job *job, const struct retry_fixes *fixes)
{
    struct artifact compiled = job->artifact;
    struct attempt attempt = {&job->vfs, job->request.source, strict_options_make(job, fixes)};
    if (!attempt.options.count || !may_have_variables(compiled.images.items))
        return true;

    nvrtc_attempt(job, &attempt);
    const char *log = job->artifact.log;
    const char *found = strstr(log, "is considered a host variable");
    job->artifact = compiled;
    if (!found)
        return true;

    while (found > log && found[-1] != '\n')
        found--;
    job->artifact.log = arena_format(
        &job->arena,
        "%.*s: error: a variable without __device__ or __constant__ is a host variable, "
        "which is not allowed in JIT mode\n",
        (int)(strstr(found, ": ") - found), found);
    return FAIL(&job->error, STATUS_COMPILE, "it does not compile");
}
