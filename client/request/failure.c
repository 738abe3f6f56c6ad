#include "client/request/failure.h"

#define HOST_CODE_HINT                                                                             \
    "This looks like host code, which NVRTC cannot compile: use --compiler nvcc (in C, "           \
    "KCACHE_USE_NVCC; in Python, compiler=\"nvcc\"), or put it behind #ifndef __CUDACC_RTC__"

#define CONSTEXPR_HINT ". If device code is meant to call it, pass --expt-relaxed-constexpr"

#define CHILD_LAUNCH_HINT                                                                          \
    "A kernel that launches a kernel must be linked with the device runtime: use `kcache link`"

#define UNRECORDED_HINT                                                                            \
    "This architecture needs a header that was not recorded: compile it from its source instead"

static bool word_list_contains(const char *name, size_t length, const char *list)
{
    for (const char *found = list; (found = memmem(found, strlen(found), name, length)); found++)
        if (found[-1] == ' ' && found[length] == ' ')
            return true;
    return false;
}

static const char *missing_header_hint(const struct plan *plan, const struct plan_context *planning,
                                       const char *name)
{
    static const char host_headers[] =
        " chrono filesystem fstream iomanip iostream map memory mutex "
        "omp.h pthread.h random set stdexcept string sys/time.h thread "
        "torch/extension.h unistd.h unordered_map vector windows.h ";
    size_t length = strcspn(name, "\"\n");
    if (length && word_list_contains(name, length, host_headers))
        return HOST_CODE_HINT;
    if (!plan->request.rewrite)
        return "A raw request gets no headers but those on its own -I path";
    if (length && strcspn(name, "./") >= length)
        return "If that is a standard header, libcu++ may have it for device code, as "
               "<cuda/std/...>. A host header needs --compiler nvcc";
    if (planning->toolchain && !planning->toolchain->includes.count)
        return "If it is one of the toolkit's, none were found beside NVRTC: install them "
               "(conda-forge's cuda-cudart-dev and cuda-cccl, or the nvidia-cuda-runtime wheel). "
               "Otherwise name its folder with -I";
    return "Name its folder with -I. A host header needs --compiler nvcc";
}

/* These are the names that std_headers/libcudacxx.h hides. */
static bool mentions_hidden_name(const char *log)
{
    static const char *const names[] = {"tuple",      "variant",          "complex",
                                        "make_tuple", "forward_as_tuple", "tie("};
    for (const char *found = log; (found = strstr(found, "std::")); found++)
        for (size_t i = 0; i < COUNT_OF(names) && (found == log || found[-1] != ':'); i++)
            if (text_after(found + strlen("std::"), names[i]))
                return true;
    return false;
}

static const char *hint_find(const struct plan *plan, const struct plan_context *planning,
                             const char *log)
{
    static const char *const missing_markers[] = {"cannot open source file \"",
                                                  "could not open source file \""};
    const struct texts *options = &plan->request.options;
    bool may_relax = plan->request.rewrite && strstr(log, "is considered a host function") &&
                     !texts_contain(options, "--device-as-default-execution-space");
    if (strstr(log, "not allowed in JIT mode"))
        return may_relax ? HOST_CODE_HINT CONSTEXPR_HINT : HOST_CODE_HINT;
    if (strstr(log, "device-side kernel launch") || strstr(log, "requires separate compilation") ||
        strstr(log, "__cudaCDP"))
        return CHILD_LAUNCH_HINT;
    if (strstr(log, "__is_integer<") || strstr(log, "__limits_of<"))
        return "The traits and limits of __int128 and long double depend on the host's compiler: "
               "use those in cuda::std, or --compiler nvcc";
    if (mentions_hidden_name(log))
        return "kcache has no std::tuple, std::variant or std::complex, because they would not "
               "have nvcc's layout: use those in cuda::std, or --compiler nvcc";
    if ((strstr(log, "more than one instance of overloaded") && strstr(log, "\"cuda::std::")) ||
        strstr(log, "\"numeric_limits\" is ambiguous"))
        return "After `using namespace std`, libcu++'s names compete with others: write "
               "std:: before this one, or use --compiler nvcc";
    for (size_t i = 0; i < COUNT_OF(missing_markers); i++) {
        const char *found = strstr(log, missing_markers[i]);
        if (found)
            return plan->paths.recording
                       ? UNRECORDED_HINT
                       : missing_header_hint(plan, planning, found + strlen(missing_markers[i]));
    }
    return NULL;
}

/* Returns the first line of the log that reports an error, or else the log's first line. */
static struct bytes first_error(const char *log)
{
    static const char *const markers[] = {"error:", "error #", "error   :", "fatal"};
    for (const char *line = log; *line; line += strcspn(line, "\n"), line += *line == '\n')
        for (size_t i = 0; i < COUNT_OF(markers); i++)
            if (*line != ' ' && memmem(line, strcspn(line, "\n"), markers[i], strlen(markers[i])))
                return bytes_of(line, strcspn(line, "\n"));
    return bytes_of(log, strcspn(log, "\n"));
}

void failure_describe(struct plan *plan, const struct plan_context *planning, const char *log,
                      const struct error *cause, struct error *error)
{

    bool by_nvcc = plan->request.kind == JOB_NVCC;
    if (cause->status != STATUS_COMPILE || (plan->request.kind != JOB_COMPILE && !by_nvcc)) {
        error_set(error, cause->status, "cannot %s %s for %s: %s",
                  job_kinds[plan->request.kind].verb, plan->title, plan->submission.query.arch,
                  path_map_translate_log(&plan->arena, &plan->paths, "", &(struct manifest){0},
                                         cause->text));
        return;
    }
    struct bytes line = first_error(log);
    const char *hint = by_nvcc ? NULL : hint_find(plan, planning, log);
    error_set(error, STATUS_COMPILE, "cannot compile %s for %s: %.*s%s%s", plan->title,
              plan->submission.query.arch, (int)(line.size < 400 ? line.size : 400), line.data,
              hint ? "\n" : "", hint ? hint : "");
}

void failure_describe_miss(struct plan *plan, const struct plan_context *planning,
                           const struct job_spec *spec, const struct pairs *reasons,
                           struct error *error)
{
    const char *reason = reasons->count ? reasons->items[0].value : "the store failed";
    for (size_t i = 1; i < reasons->count; i++)
        if (reason_is_tier_error(&reasons->items[i]))
            reason = arena_format(&plan->arena, "%s; %s", reason, reasons->items[i].value);
    bool forbidden =
        planning->client->settings.cached_only || (spec->request.flags & KCACHE_CACHED_ONLY);
    const struct settings *settings = &planning->client->settings;
    const char *advice =
        !settings->labels_from_seeds ? "compile one with that label"
        : settings->seeds.count
            ? "only the seeds are searched for labels, so add it to one of them"
            : "only the seeds are searched for labels, so name one in KCACHE_SEEDS";
    if (spec->by_label && reasons_blame_store(reasons))
        error_set(error, STATUS_IO, "cannot look for %s: %s", plan->title, reason);
    else if (spec->by_label && reasons->count && text_equal(reasons->items[0].name, "untrusted"))
        error_set(error, STATUS_NOT_CACHED, "%s is untrusted: %s", plan->title, reason);
    else if (spec->by_label && reasons_blame_tier(reasons))
        error_set(error, STATUS_NOT_CACHED, "%s; no other seed has an entry for %s that %s can run",
                  reason, plan->title, plan->submission.query.arch);
    else if (spec->by_label)
        error_set(error, STATUS_NOT_CACHED, "%s has no entry that %s can run%s%s: %s", plan->title,
                  plan->submission.query.arch, reasons->count ? ", though " : "",
                  reasons->count ? reason : "", advice);
    else if (spec->getter)
        error_set(error, STATUS_NOT_CACHED, "%s is not cached (%s)", plan->title, reason);
    else if (forbidden || !plan->no_toolchain || plan->submission.mode == SUBMIT_EXPLAIN)
        error_set(error, STATUS_NOT_CACHED,
                  "%s is not cached for %s (%s): compile it once where cached-only mode is off",
                  plan->title, plan->submission.query.arch, reason);
    else
        error_set(error, STATUS_TOOLCHAIN, "%s is not cached for %s (%s), and %s", plan->title,
                  plan->submission.query.arch, reason, plan->no_toolchain);
}
