#include "daemon/worker/jobs/nvrtc_checks.h"

#include "daemon/worker/jobs/nvrtc_attempt.h"
#include "lib/cuda/source_text.h"

#define DEFAULT_DEVICE_OPTION "--device-as-default-execution-space"
#define RENAMED_POW "__kcache_pow" /* See client/files/std_headers/nvcc_pow.h. */

/* With debug information the toolkit's headers have their real paths, which the options name. A
 * project may also have its own copy of libcu++, CUB and Thrust. */
static bool is_system_header(const struct job *job, const char *path)
{
    if (strstr(path, "/cuda/std/") || strstr(path, "/cuda/__") || strstr(path, "/cub/") ||
        strstr(path, "/thrust/"))
        return true;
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

/* Returns true if the user's code has the words from which `##` could paste the rest of a name.
 * One of the words must be longer than a character, because much code has `_`, `T`, `I`, `M` and
 * `E`. */
static bool may_paste(struct job *job, const char *name, const char *rest, bool has_long_word)
{
    for (size_t length = 1; length <= strlen(rest) && length < strlen(name); length++) {
        const char *word = arena_format(&job->arena, "%.*s", (int)length, rest);
        if (mention_find(job, (const char *[]){word, NULL}, true) &&
            may_paste(job, name, rest + length, has_long_word || length > 1))
            return true;
    }
    return !*rest && has_long_word;
}

bool clock_check(struct job *job, const struct retry_fixes *fixes)
{
    if (job->vfs.real_disk)
        return true;
    for (const char *const *name = CLOCK_MACROS; *name; name++)
        if (may_paste(job, *name, *name, false))
            return FAIL(&job->error, STATUS_UNTRACKED, "it may use %s", *name);
    const char *macro = mention_find(job, CLOCK_MACROS, false);
    if (!macro)
        return true;

    /* NVRTC does not let these macros be undefined, so a second compile goes without them. */
    struct artifact compiled = job->artifact;
    struct attempt attempt = {&job->vfs, job->request.source,
                              .expressions = job->request.expressions};
    retry_fixes_apply(fixes, job, &attempt.options);
    job->vfs.hides_clock = true;
    bool unused = nvrtc_attempt(job, &attempt) == NVRTC_SUCCESS &&
                  text_equal(job->artifact.images.items->ptx, compiled.images.items->ptx) &&
                  bytes_equal(job->artifact.images.items->ltoir, compiled.images.items->ltoir);
    job->vfs.hides_clock = false;
    job->artifact = compiled;
    return unused || FAIL(&job->error, STATUS_UNTRACKED, "it uses %s", macro);
}

static bool meaning_refuse(struct job *job, const char *what, const char *remedy)
{
    job->artifact.log = arena_format(
        &job->arena,
        "error: kcache's standard headers cannot give %s the meaning that it has under "
        "nvcc: %s, or use --compiler nvcc without -dlto\n",
        what, remedy);
    return FAIL(&job->error, STATUS_COMPILE, "it does not compile");
}

bool stand_ins_check(struct job *job, const struct retry_fixes *fixes, bool compiled)
{
    static const char *const fast[] = {FAST_INTEGER_NAMES, NULL};
    static const char *const wide[] = {"__int128", "__int128_t", "__uint128_t", NULL};
    static const char *const traits[] = {"is_integral",       "is_integral_v",
                                         "is_arithmetic",     "is_arithmetic_v",
                                         "is_fundamental",    "is_fundamental_v",
                                         "is_compound",       "is_compound_v",
                                         "is_scalar",         "is_scalar_v",
                                         "is_signed",         "is_signed_v",
                                         "is_unsigned",       "is_unsigned_v",
                                         "make_signed",       "make_signed_t",
                                         "make_unsigned",     "make_unsigned_t",
                                         "integral",          "signed_integral",
                                         "unsigned_integral", NULL};
    if (!manifest_has_stand_in(&job->vfs.manifest))
        return true;

    /* Only libcu++ declares these names. Without it, a compile that uses one has failed. */
    const char *name = job->vfs.has_narrowed ? mention_find(job, fast, true)
                       : compiled            ? NULL
                                  : source_mentions(bytes_of_text(job->artifact.log), fast);
    if (!name && fixes->libcudacxx && mention_find(job, traits, true))
        name = mention_find(job, wide, true);
    return !name || meaning_refuse(job, name, "avoid it");
}

bool pow_check(struct job *job, const struct retry_fixes *fixes)
{
    static const char *const linkages[] = {".visible ", ".extern ", ".entry ", ".global ",
                                           ".const "};
    const char *ptx = job->artifact.images.items->ptx;
    bool renamed = fixes->exact_pow && !*ptx; /* LTO IR does not show its symbols. */
    for (const char *line = ptx; fixes->exact_pow && *line && !renamed;) {
        size_t length = strcspn(line, "\n");
        for (size_t i = 0; i < COUNT_OF(linkages); i++)
            renamed |= text_after(line, linkages[i]) &&
                       memmem(line, length, RENAMED_POW, strlen(RENAMED_POW));
        line += length + (line[length] == '\n');
    }
    return !renamed ||
           meaning_refuse(job,
                          "pow(float, int), in LTO IR or beside a symbol of your own named pow,",
                          "cast an argument to double");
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
