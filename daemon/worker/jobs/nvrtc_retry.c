#include "daemon/worker/jobs/nvrtc_retry.h"

#include <fnmatch.h>
#include <stdio.h>

/* kcache's math.h declares this overload, so that a call that needs nvcc_pow.h is an error. */
#define AMBIGUOUS_POW "pow(const float &, const int &)"

/* nvcc lets device code use a constexpr function that has no __device__, but NVRTC treats the
 * function as host code. Returns true if the log has such errors, and the source line quoted under
 * each error contains "constexpr". */
static bool log_blames_constexpr(const char *log)
{
    static const char message[] = "is considered a host function";
    static const char keyword[] = "constexpr";
    const char *found = strstr(log, message);
    if (!found)
        return false;
    for (; found; found = strstr(found + 1, message)) {
        const char *quoted = strchr(found, '\n');
        if (!quoted || !memmem(quoted, strcspn(quoted + 1, "\n") + 1, keyword, strlen(keyword)))
            return false;
    }
    return true;
}

static bool log_needs_prelude(const char *log)
{
    static const char message[] = "identifier \"";
    static const char *const patterns[] = {
        "uint",     "ushort",    "ulong",      "int*_t",          "uint*_t",         "INFINITY",
        "NAN",      "HUGE_VAL*", "M_[A-Z12]*", "*INT*_M[AI][XN]", "*LONG_M[AI][XN]", "*CHAR_*",
        "*SHRT_M*", "RAND_MAX",  "SIZE_MAX",   "offsetof",        "ssize_t",
    };
    for (const char *found = log; (found = strstr(found, message));) {
        char name[32];
        found += strlen(message);
        snprintf(name, sizeof name, "%.*s", (int)strcspn(found, "\""), found);
        for (size_t i = 0; i < COUNT_OF(patterns); i++)
            if (fnmatch(patterns[i], name, 0) == 0)
                return true;
    }
    return strstr(log, "namespace \"std\" has no member") ||
           (strstr(log, "more than one instance of overloaded function") &&
            !strstr(log, AMBIGUOUS_POW));
}

/* The prelude has the common names of std, and costs less, so it is tried first. */
static bool log_needs_libcudacxx(const char *log, bool had_prelude)
{
    return strstr(log, "this header needs libcu++") ||
           (had_prelude && (strstr(log, "\"std\" has no member") || strstr(log, "\"std::") ||
                            strstr(log, "identifier \"max_align_t\"")));
}

bool retry_fixes_add(struct retry_fixes *fixes, const struct job *job, bool had_errors)
{
    struct retry_fixes before = *fixes;
    fixes->padding |= job->vfs.needs_padding;
    if (had_errors && job->request.rewrite) {
        fixes->default_device |= log_blames_constexpr(job->artifact.log);
        fixes->wide_integers |= strstr(job->artifact.log, "device-int128") != NULL;
        fixes->prelude |= log_needs_prelude(job->artifact.log);
    }
    if (had_errors && job->request.rewrite >= REWRITE_OF_SOURCE) {
        const char *log = job->artifact.log;
        fixes->prelude |= strstr(log, "\"std::") || strstr(log, "identifier \"max_align_t\"");
        fixes->exact_pow |= strstr(log, AMBIGUOUS_POW) != NULL;
        fixes->device_runtime |= strstr(log, "identifier \"cuda") != NULL;
        fixes->libcudacxx |= log_needs_libcudacxx(log, before.prelude);
    }
    return memcmp(&before, fixes, sizeof before) != 0;
}

static const char *option_pad(struct arena *arena, const char *option)
{
    const char *root = text_after(option, "-I" ROOT_PREFIX);
    if (!root)
        root = text_after(option, "--pre-include=" ROOT_PREFIX);
    const char *end = root ? strchr(root, '>') : NULL;
    if (!end)
        return option;
    return arena_format(arena, "%.*s" PADDING "%s", (int)(end + 1 - option), option, end + 1);
}

void retry_fixes_apply(const struct retry_fixes *fixes, struct job *job, struct texts *options)
{
    struct arena *arena = &job->arena;
    if (fixes->default_device)
        LIST_PUSH(arena, options, "-default-device");
    if (fixes->wide_integers)
        LIST_PUSH(arena, options, "-device-int128");
    /* libcu++ must see the same macros whether it comes from here or from the source. */
    if (texts_contain(&job->request.options, PREDEFINED_OPTION))
        LIST_PUSH(arena, options, PREDEFINED_OPTION);
    if (fixes->exact_pow)
        LIST_PUSH(arena, options, "--pre-include=" ROOT_STANDARD "/nvcc_pow.h");
    if (fixes->libcudacxx)
        LIST_PUSH(arena, options, "--pre-include=" ROOT_STANDARD "/libcudacxx.h");
    if (fixes->prelude)
        LIST_PUSH(arena, options, "--pre-include=" ROOT_STANDARD "/nvcc_prelude.h");
    if (fixes->device_runtime)
        LIST_PUSH(arena, options, "--pre-include=" ROOT_STANDARD "/nvcc_device_runtime.h");
    LIST_EACH (option, &job->request.options)
        if (!text_equal(*option, PREDEFINED_OPTION))
            LIST_PUSH(arena, options, fixes->padding ? option_pad(arena, *option) : *option);
}
