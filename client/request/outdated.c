#include "client/request/outdated.h"

#include "client/files/dependencies.h"
#include "lib/cuda/source_text.h"

#define FIRST_SOUND_REVISION 2
#define EARLIER "an earlier kcache made its entry, and "

/* Searches the request and the headers, other than those of NVRTC's toolkit and kcache's own. */
static const char *mention_find(const struct plan *plan, const struct manifest *manifest,
                                const char *const *words)
{
    const char *found = request_mentions(&plan->request, words);
    LIST_EACH (dependency, &manifest->dependencies) {
        const char *path = dependency->path;
        if (found || (dependency->kind != PATH_FILE && dependency->kind != PATH_SYSTEM_FILE) ||
            text_after(path, ROOT_TOOLKIT) || text_after(path, ROOT_STANDARD))
            continue;
        struct arena scratch = {0};
        found = source_mentions(dependency_read(&scratch, &plan->paths, path).content, words);
        arena_release(&scratch);
    }
    return found;
}

static bool has_own_variables(const struct artifact *artifact)
{
    LIST_EACH (image, &artifact->images)
        LIST_EACH (variable, &image->variables)
            if (!symbol_is_in_library(variable))
                return true;
    return false;
}

/* Returns a name that the earlier rewrite may have given a meaning of its own, or NULL. */
static const char *inexact_name_find(const struct plan *plan, const struct artifact *artifact,
                                     const struct manifest *manifest)
{
    static const char *const of_stand_ins[] = {FAST_INTEGER_NAMES, "tuple", "variant",
                                               "__int128",         "pow",   NULL};
    static const char *const of_retries[] = {"__linux__", "__unix__", NULL};
    static const char *const integers[] = {"int64_t",  "uint64_t",  "intptr_t", "uintptr_t",
                                           "intmax_t", "uintmax_t", NULL};
    const char *name =
        manifest_has_stand_in(manifest) ? mention_find(plan, manifest, of_stand_ins) : NULL;
    /* Those types were long long. That is right for NVRTC, but does not link with today's code. */
    if (!name && (plan->may_compile || manifest_has_stand_in(manifest)))
        name = mention_find(plan, manifest, integers);
    if (!name && plan->request.rewrite > REWRITE_RELEASE_1)
        name = mention_find(plan, manifest, of_retries);
    if (!name && has_own_variables(artifact))
        name = mention_find(plan, manifest, (const char *const[]){"constexpr", NULL});
    return name;
}

static bool options_follow_links(const struct texts *options)
{
    LIST_EACH (option, options)
        if (strstr(*option, "isystem") || strstr(*option, "system-include") ||
            strstr(*option, "/proc/"))
            return true;
    return false;
}

const char *outdated_reason(struct arena *arena, const struct plan *plan,
                            const struct artifact *artifact, const struct manifest *manifest)
{
    const struct request *request = &plan->request;
    bool by_nvcc = request->kind == JOB_NVCC;
    if (artifact->revision >= FIRST_SOUND_REVISION || !request->source ||
        (request->kind != JOB_COMPILE && request->kind != JOB_TOOL && !by_nvcc))
        return NULL;
    if (request->kind == JOB_TOOL ||
        (by_nvcc && (plan->may_compile || options_follow_links(&request->options))))
        return EARLIER "did not record all that the compiler depended on";

    const char *name = mention_find(plan, manifest, CLOCK_MACROS);
    if (!name && request->rewrite)
        name = inexact_name_find(plan, artifact, manifest);
    return name ? arena_format(arena, EARLIER "may have compiled %s wrongly", name) : NULL;
}
