#include "client/compile/plan.h"

#include "client/compile/disk.h"
#include "client/compile/nvcc.h"
#include "client/compile/rewrite.h"
#include "client/gpu/native.h"
#include "proto/arch.h"
#include "proto/bounds.h"
#include "proto/options.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

void plan_release(struct plan *plan)
{
    arena_release(&plan->arena);
    *plan = (struct plan){0};
}

static bool texts_borrow(struct texts *list, const char *const *items, size_t count, size_t limit,
                         const char *what, struct error *error)
{
    if (count > limit)
        return FAIL(error, STATUS_LIMIT, "%zu %s are past the limit of %zu", count, what, limit);
    for (size_t i = 0; i < count; i++)
        if (!items || !items[i])
            return FAIL(error, STATUS_INVALID, "number %zu of the %s is NULL", i + 1, what);
    *list = (struct texts){(const char **)items, count, 0};
    return true;
}

static bool headers_borrow(struct plan *plan, const kcache_request *given, struct error *error)
{
    if (given->header_count > LIMIT_HEADERS)
        return FAIL(error, STATUS_LIMIT, "%zu headers are past the limit of %zu",
                    given->header_count, LIMIT_HEADERS);
    size_t total = 0;
    for (size_t i = 0; i < given->header_count; i++) {
        const kcache_header *header = given->headers ? &given->headers[i] : NULL;
        if (!header || text_is_empty(header->name) || !header->text)
            return FAIL(error, STATUS_INVALID, "header number %zu has no name or no text", i + 1);
        size_t size = strnlen(header->text, LIMIT_FILE_BYTES + 1);
        total += size;
        if (size > LIMIT_FILE_BYTES || total > LIMIT_HEADERS_BYTES)
            return FAIL(error, STATUS_LIMIT,
                        "the header %s is past the limit of %zu MiB, or of %zu MiB for them all",
                        header->name, LIMIT_FILE_BYTES / MIB, LIMIT_HEADERS_BYTES / MIB);
        LIST_PUSH(&plan->arena, &plan->request.headers, {header->name, header->text});
    }
    return true;
}

static bool source_read(struct plan *plan, const kcache_request *given, struct error *error)
{
    struct disk_file file;
    if (given->source)
        file.content = bytes_of(given->source, strnlen(given->source, LIMIT_FILE_BYTES + 1));
    else if (text_is_empty(given->path))
        return FAIL(error, STATUS_INVALID, "the request has no source: set its path or its source");
    else if (!disk_read(&plan->arena, given->path, LIMIT_FILE_BYTES, true, &file, error))
        return false;

    if (file.content.size > LIMIT_FILE_BYTES)
        return FAIL(error, STATUS_LIMIT, "%s is larger than the limit of %zu MiB", plan->title,
                    LIMIT_FILE_BYTES / MIB);
    if (!text_encoding_check(file.content, plan->title, error))
        return false;
    if (memchr(file.content.data, '\0', file.content.size))
        return FAIL(error, STATUS_INVALID,
                    "%s holds a NUL byte, so it is not source text; for compiled code, use "
                    "`kcache add`",
                    plan->title);
    const char *text = (const char *)text_unmarked(file.content).data;
    if (!text[strspn(text, " \t\r\n")])
        return FAIL(error, STATUS_INVALID, "%s is empty: put a __global__ function in it",
                    plan->title);
    plan->request.source = (const char *)file.content.data;
    return true;
}

static bool request_read(struct plan *plan, const kcache_request *given, struct error *error)
{
    struct request *request = &plan->request;
    if (given->flags & ~(uint64_t)(KCACHE_RAW | KCACHE_CACHED_ONLY))
        return FAIL(error, STATUS_INVALID, "the request's flags hold one that is unknown");
    request->name = text_is_empty(given->path) ? DEFAULT_PROGRAM_NAME : given->path;
    return texts_borrow(&request->options, given->options, given->option_count, LIMIT_OPTIONS,
                        "options", error) &&
           texts_borrow(&request->expressions, given->names, given->name_count, LIMIT_EXPRESSIONS,
                        "name expressions", error) &&
           headers_borrow(plan, given, error) && source_read(plan, given, error);
}

/* The architecture travels apart from the options, even in a raw request. */
static struct translation raw_split(struct arena *arena, const struct texts *arguments)
{
    struct translation result = {0};
    for (size_t i = 0; i < arguments->count;) {
        struct option_use use = option_read(arguments, i);
        if (use.role == OPTION_ARCH)
            LIST_PUSH(arena, &result.archs, use.value);
        for (size_t end = i + use.count; i < end; i++)
            if (use.role != OPTION_ARCH)
                LIST_PUSH(arena, &result.options, arguments->items[i]);
    }
    return result;
}

static bool arch_resolve(kcache_client *client, const char *text, struct arch *arch, bool *native,
                         struct error *error)
{
    *native = text_is_empty(text) || strcasecmp(text, "native") == 0;
    *arch = (struct arch){0};
    return *native ? native_current(client, &arch->number, error) : arch_parse(text, arch, error);
}

/* One entry holds code for one architecture. If the options name any, the request's must be among
 * them; if the request names none, they must agree. */
static bool arch_choose(struct plan *plan, kcache_client *client, const char *wanted,
                        const struct texts *named, struct error *error)
{
    struct query *query = &plan->submission.query;
    bool by_option = text_is_empty(wanted) && named->count;
    struct arch arch;
    if (!arch_resolve(client, by_option ? named->items[0] : wanted, &arch, &query->native, error))
        return false;
    query->arch = arena_text(&plan->arena, arch_format(arch).text);

    bool among = false;
    const char *other = NULL;
    LIST_EACH (name, named) {
        bool native;
        if (!arch_resolve(client, *name, &arch, &native, error))
            return false;
        if (text_equal(arch_format(arch).text, query->arch))
            among = true;
        else
            other = *name;
    }
    return !other || (among && !by_option) ||
           FAIL(error, STATUS_INVALID,
                "%s is asked for as both %s and %s: name one architecture for each compile, and "
                "take -arch and -gencode out of the options",
                plan->title, query->arch, other);
}

/* Adds what reaches the output from outside the request. */
static bool surroundings_add(struct plan *plan, bool folder_matters, struct error *error)
{
    static const char *const variables[] = {"LLVM_OVERRIDE_PRODUCER", "NV_NVVM_VERSION"};
    struct request *request = &plan->request;
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *value = secure_getenv(variables[i]);
        if (value)
            LIST_PUSH(&plan->arena, &request->environment, {variables[i], value});
    }
    if (!folder_matters)
        return true;

    char folder[PATH_MAX];
    if (!getcwd(folder, sizeof folder))
        return FAIL(error, STATUS_IO, "these options record the working folder, but: %s",
                    error_describe(errno));
    request->folder = arena_text(&plan->arena, folder);

    /* The compiler prefers PWD's spelling, if it is of the same folder. */
    const char *spelled = secure_getenv("PWD");
    if (spelled && !text_equal(spelled, folder) &&
        text_equal(path_resolve(&plan->arena, spelled), folder))
        LIST_PUSH(&plan->arena, &request->environment, {"PWD", spelled});
    return true;
}

static const struct toolchain *groundwork_toolchain(struct groundwork *groundwork)
{
    if (!groundwork->searched)
        groundwork->toolchain = toolchain_get(groundwork->client, &groundwork->no_toolchain);
    groundwork->searched = true;
    return groundwork->toolchain;
}

static void submission_fill(struct plan *plan, const struct settings *settings,
                            const struct toolchain *toolchain, const kcache_request *given)
{
    struct submission *submission = &plan->submission;
    bool cached_only = settings->cached_only || (given->flags & KCACHE_CACHED_ONLY);
    submission->request = record_encode(&plan->arena, &request_schema, &plan->request);
    submission->query.digest = hash_of(submission->request);
    submission->query.build = toolchain ? toolchain->build.text : "";
    submission->library = toolchain ? toolchain->library : "";
    submission->builtins = toolchain ? toolchain->builtins : "";
    submission->timeout_milliseconds =
        given->timeout_ms ? given->timeout_ms : settings->compile_milliseconds;

    /* With no NVRTC there is nothing to do but serve what has been prewarmed. */
    submission->compatible = cached_only || !toolchain;
    submission->mode = submission->compatible ? SUBMIT_CACHED_ONLY
                       : plan->uncacheable    ? SUBMIT_UNCACHED
                                              : SUBMIT_COMPILE;
}

bool plan_make(struct plan *plan, struct groundwork *groundwork, const kcache_request *given,
               const char *untracked, struct error *error)
{
    struct arena *arena = &plan->arena;
    struct request *request = &plan->request;
    bool raw = given->flags & KCACHE_RAW;
    plan->title = text_is_empty(given->path) ? "the source" : given->path;
    plan->roots.base = "";
    plan->notes = "";
    if (!request_read(plan, given, error))
        return false;

    struct translation translation =
        raw ? raw_split(arena, &request->options) : nvcc_translate(arena, &request->options);
    request->options = translation.options;
    if (!arch_choose(plan, groundwork->client, given->arch, &translation.archs, error))
        return false;

    const char *unknown = options_find(&request->options, OPTION_UNKNOWN);
    if (untracked)
        plan->uncacheable = arena_text(arena, untracked);
    else if (unknown)
        plan->uncacheable = arena_format(
            arena, "the option '%s' may touch files that kcache cannot track", unknown);

    bool real_paths = plan->uncacheable || options_find(&request->options, OPTION_DEBUG);
    const struct toolchain *toolchain = groundwork_toolchain(groundwork);
    if (!toolchain && groundwork->no_toolchain.status == STATUS_MEMORY)
        return FAIL_MEMORY(error);
    if (!raw)
        rewrite_apply(plan, toolchain, &translation.dropped, real_paths);
    if (!surroundings_add(plan, real_paths || (raw && options_find(&request->options, OPTION_LTO)),
                          error))
        return false;
    submission_fill(plan, &groundwork->client->settings, toolchain, given);
    return !arena->failed || FAIL_MEMORY(error);
}
