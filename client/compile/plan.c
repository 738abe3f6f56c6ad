#include "client/compile/plan.h"

#include "client/compile/rewrite.h"
#include "client/gpu/detect_arch.h"
#include "lib/base/file.h"
#include "lib/cuda/arch.h"
#include "lib/cuda/nvcc_options.h"
#include "lib/cuda/nvrtc_options.h"
#include "proto/limits.h"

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

bool request_content(struct arena *arena, const kcache_request *request, bool text,
                     const struct wait_limit *wait, struct bytes *content, bool *piped,
                     struct error *error)
{
    size_t limit = text ? LIMIT_FILE_BYTES : LIMIT_INPUTS_BYTES;
    struct disk_file file;
    if (request->source) {
        *content =
            bytes_of(request->source, request->source_size ? request->source_size
                                                           : strnlen(request->source, limit + 1));
        if (content->size > limit)
            return FAIL(error, STATUS_LIMIT, "the source is larger than the limit of %zu MiB",
                        limit / MIB);
        if (text && request->source_size)
            *content = arena_copy(arena, *content);
        return !arena->failed || FAIL_MEMORY(error);
    }
    if (text_is_empty(request->path))
        return FAIL(error, STATUS_INVALID, "the request has no source: set its path or its source");
    if (!disk_read(arena, request->path, limit, wait, &file, error))
        return false;
    *piped = !S_ISREG(file.status.st_mode);
    *content = file.content;
    return true;
}

/* A pipe can be read only once, so its content is noted in case the request is planned again. */
static bool content_read(struct plan *plan, const struct wish *wish, bool text,
                         struct bytes *content, struct error *error)
{
    bool piped = false;
    bool read =
        request_content(&plan->arena, &wish->request, text, &plan->wait, content, &piped, error);
    if (read && piped)
        plan->piped = *content;
    return read;
}

static bool source_read(struct plan *plan, const struct wish *wish, struct error *error)
{
    struct bytes content;
    if (!content_read(plan, wish, true, &content, error))
        return false;
    /* NVRTC and nvcc end their PTX with a NUL, and people save it that way. */
    if (content.size && !content.data[content.size - 1] &&
        text_is_ptx(text_unmarked((const char *)content.data)))
        content.size = strlen((const char *)content.data);
    if (!text_encoding_check(content, plan->title, error))
        return false;
    if (memchr(content.data, '\0', content.size))
        return FAIL(error, STATUS_INVALID,
                    "%s holds a NUL byte, so it is not source text; for compiled code, use "
                    "`kcache add`",
                    plan->title);
    const char *text = (const char *)bytes_unmarked(content).data;
    if (!text[strspn(text, " \t\r\n")] && !wish->captured) /* CuPy compiles nothing on purpose. */
        return FAIL(error, STATUS_INVALID, "%s is empty: put a __global__ function in it",
                    plan->title);
    plan->request.source = (const char *)content.data;
    if (!wish->captured && (text_is_ptx(text) || text_ends_with(plan->title, ".ptx")))
        plan->request.action = ACTION_ASSEMBLE;
    return true;
}

static bool inputs_read(struct plan *plan, const struct wish *wish, struct error *error)
{
    struct arena *arena = &plan->arena;
    struct contents *inputs = &plan->submission.inputs;
    struct texts titles = wish->titles;
    *inputs = wish->parts;
    if (wish->want == WANT_IMPORT) {
        struct bytes content;
        if (!content_read(plan, wish, false, &content, error))
            return false;
        LIST_PUSH(arena, inputs, content);
        LIST_PUSH(arena, &titles, plan->title);
    }

    size_t total = 0;
    for (size_t i = 0; i < inputs->count && i < titles.count; i++) {
        roots_add(arena, &plan->roots, arena_format(arena, ROOT_INPUT_FORMAT, i + 1),
                  titles.items[i]);
        LIST_PUSH(arena, &plan->request.inputs, hash_of(inputs->items[i]));
        total += inputs->items[i].size;
    }
    plan->request.action = wish->want == WANT_IMPORT ? ACTION_IMPORT : ACTION_LINK;
    plan->request.lowered = wish->lowered;
    return total <= LIMIT_INPUTS_BYTES ||
           FAIL(error, STATUS_LIMIT, "the inputs are past the limit of %zu MiB",
                LIMIT_INPUTS_BYTES / MIB);
}

static bool request_read(struct plan *plan, const struct wish *wish, struct error *error)
{
    const kcache_request *given = &wish->request;
    struct request *request = &plan->request;
    if (wish->want == WANT_FETCH && !*given->label)
        return FAIL(error, STATUS_INVALID, "the label to fetch is empty");
    if (given->flags & ~(uint64_t)(KCACHE_RAW | KCACHE_CACHED_ONLY))
        return FAIL(error, STATUS_INVALID, "the request's flags hold one that is unknown");
    request->name = text_is_empty(given->path) ? DEFAULT_PROGRAM_NAME : given->path;
    if ((given->label && !label_check(given->label, error)) ||
        !texts_borrow(&request->options, given->options, given->option_count, LIMIT_OPTIONS,
                      "options", error))
        return false;
    if (wish->want != WANT_COMPILE)
        return wish->want == WANT_FETCH || inputs_read(plan, wish, error);
    return texts_borrow(&request->expressions, given->names, given->name_count, LIMIT_EXPRESSIONS,
                        "name expressions", error) &&
           headers_borrow(plan, given, error) && source_read(plan, wish, error);
}

/* The architecture travels apart from the options, even in a raw request. */
static struct translation raw_split(struct arena *arena, const struct texts *arguments)
{
    struct translation result = {0};
    for (size_t i = 0; i < arguments->count;) {
        struct option_use use = option_read(arguments, i);
        if (use.role == OPTION_ARCH)
            LIST_PUSH(arena, &result.archs, use.value);
        else
            option_copy(arena, arguments, use, &result.options);
        i += use.count;
    }
    return result;
}

static bool arch_resolve(const struct plan *plan, kcache_client *client, const char *text,
                         struct arch *arch, bool *native, struct error *error)
{
    *native = text_is_empty(text) || strcasecmp(text, "native") == 0;
    *arch = (struct arch){0};
    return *native ? native_current(client, plan->wait.deadline, &arch->number, error)
                   : arch_parse(text, arch, error);
}

/* One entry holds code for one architecture. If the options name any, the request's must be among
 * them; if the request names none, they must agree. */
static bool arch_choose(struct plan *plan, kcache_client *client, const char *wanted,
                        const struct texts *named, struct error *error)
{
    struct query *query = &plan->submission.query;
    bool by_option = text_is_empty(wanted) && named->count;
    struct arch arch;
    if (!arch_resolve(plan, client, by_option ? named->items[0] : wanted, &arch, &query->native,
                      error))
        return false;
    query->arch = arena_text(&plan->arena, arch_format(arch).text);

    bool among = false;
    const char *other = NULL;
    LIST_EACH (name, named) {
        bool native;
        if (!arch_resolve(plan, client, *name, &arch, &native, error))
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
    struct request *request = &plan->request;
    for (size_t i = 0; i < COUNT_OF(compiler_variables); i++) {
        const char *value = secure_getenv(compiler_variables[i]);
        if (value)
            LIST_PUSH(&plan->arena, &request->environment, {compiler_variables[i], value});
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

/* Leaves the submission's toolchain empty if there is none, so that any build's entries will do.
 * False if it could not tell, as when memory or descriptors ran out. */
static bool toolchain_choose(struct plan *plan, struct groundwork *groundwork, struct error *error)
{
    struct submission *submission = &plan->submission;
    if (!groundwork->searched)
        groundwork->toolchain = client_toolchain(groundwork->client, &groundwork->no_toolchain);
    groundwork->searched = true;

    const struct toolchain *toolchain = groundwork->toolchain;
    if (!toolchain)
        *error = groundwork->no_toolchain;
    if (toolchain && plan->request.action == ACTION_COMPILE) {
        submission->query.build = toolchain->build.text;
        submission->library = toolchain->library;
        submission->builtins = toolchain->builtins;
    } else if (!toolchain || !toolchain_linker(toolchain, &plan->arena, &submission->library,
                                               &submission->query.build, error)) {
        plan->no_toolchain = arena_text(&plan->arena, error->text);
    }
    return !plan->no_toolchain || error->status == STATUS_TOOLCHAIN;
}

static bool source_prepare(struct plan *plan, const struct toolchain *toolchain,
                           const struct texts *dropped, const struct wish *wish,
                           struct error *error)
{
    bool raw = wish->request.flags & KCACHE_RAW;
    const struct texts *options = &plan->request.options;
    const char *unknown = options_find(options, OPTION_UNKNOWN);
    if (unknown && !plan->uncacheable)
        plan->uncacheable = arena_format(
            &plan->arena, "the option '%s' may touch files that kcache cannot track", unknown);

    bool real_paths = plan->uncacheable || options_find(options, OPTION_DEBUG);
    if (!raw)
        rewrite_apply(plan, toolchain, dropped, real_paths);
    else if (wish->captured && !real_paths)
        rewrite_captured(plan, wish->relocatable);
    return surroundings_add(plan, real_paths || (raw && options_find(options, OPTION_LTO)), error);
}

/* PTX and binaries read no files, and most options mean nothing to them. */
static bool code_prepare(struct plan *plan, struct error *error)
{
    struct request *request = &plan->request;
    const char *unknown = options_find(&request->options, OPTION_UNKNOWN);
    if (unknown && request->action == ACTION_ASSEMBLE)
        return FAIL(error, STATUS_INVALID, "the option %s does not apply to PTX: leave it out",
                    unknown);
    rewrite_code(plan);
    return true;
}

static void submission_fill(struct plan *plan, const struct settings *settings,
                            const struct wish *wish)
{
    const kcache_request *given = &wish->request;
    struct submission *submission = &plan->submission;
    submission->request = record_encode(&plan->arena, &request_schema, &plan->request);
    submission->query.digest = hash_of(submission->request);
    submission->timeout_milliseconds =
        given->timeout_ms ? given->timeout_ms : settings->compile_milliseconds;

    submission->memory_bytes = settings->compile_bytes;
    submission->label = wish->want == WANT_FETCH ? NULL : given->label;
    submission->background = wish->prewarm;
    submission->leftover = wish->for_bundle;
    if (wish->want == WANT_FETCH) {
        submission->query.seeds_only = settings->labels_from_seeds;
        submission->query.purpose = *settings->log ? LABEL_FETCH_LOGGED : LABEL_FETCH;
    }
    submission->query.any_build = settings->any_nvrtc && !wish->prewarm && *submission->query.build;

    /* With no toolchain there is nothing to do but serve what has been prewarmed. An import
     * compiles nothing, so it is always allowed. */
    bool cached_only = settings->cached_only || (given->flags & KCACHE_CACHED_ONLY);
    submission->compatible =
        (cached_only || plan->no_toolchain) && plan->request.action != ACTION_IMPORT;
    submission->mode = submission->compatible ? SUBMIT_CACHED_ONLY
                       : plan->uncacheable    ? SUBMIT_UNCACHED
                                              : SUBMIT_COMPILE;
    submission->compatible &= !wish->captured && !wish->prewarm;
}

static void plan_begin(struct plan *plan, const struct wish *wish, const char *untracked)
{
    const kcache_request *given = &wish->request;
    bool fetch = wish->want == WANT_FETCH;
    plan->title = fetch                        ? arena_format(&plan->arena, "@%s", given->label)
                  : text_is_empty(given->path) ? "the source"
                                               : given->path;
    plan->roots.base = "";
    plan->notes = "";
    plan->uncacheable = untracked ? arena_text(&plan->arena, untracked) : NULL;
    plan->submission.query =
        (struct query){.build = "", .arch = "", .label = fetch ? given->label : ""};
}

/* The request was rewritten when it was recorded. Only the toolkit's headers and ours are live. */
static bool replay_prepare(struct plan *plan, struct groundwork *groundwork,
                           const struct wish *wish, struct error *error)
{
    struct groundwork own = {groundwork->client, true, wish->recording->toolchain};
    if (own.toolchain)
        groundwork = &own;
    plan->request = wish->recording->parts.request;
    plan->roots.recording = wish->recording;
    plan->roots.drop_marks = plan->request.rewrite;
    plan->submission.origin = wish->recording->parcel->origin;
    if (!arch_choose(plan, groundwork->client, wish->request.arch, &(struct texts){0}, error) ||
        !toolchain_choose(plan, groundwork, error))
        return false;
    LIST_PUSH(&plan->arena, &plan->roots.list, {.name = ROOT_STANDARD});
    if (groundwork->toolchain && groundwork->toolchain->includes.count)
        LIST_PUSH(&plan->arena, &plan->roots.list, {ROOT_TOOLKIT, groundwork->toolchain->includes});
    return true;
}

static bool request_prepare(struct plan *plan, struct groundwork *groundwork,
                            const struct wish *wish, struct error *error)
{
    const kcache_request *given = &wish->request;
    struct request *request = &plan->request;
    if (!request_read(plan, wish, error))
        return false;

    bool is_source = wish->want == WANT_COMPILE && request->action == ACTION_COMPILE;
    bool raw = is_source && (given->flags & KCACHE_RAW);
    struct translation translation = raw ? raw_split(&plan->arena, &request->options)
                                         : nvcc_translate(&plan->arena, &request->options);
    request->options = translation.options;
    request->default_arch = wish->captured && !translation.archs.count;
    if (!arch_choose(plan, groundwork->client, given->arch, &translation.archs, error))
        return false;

    bool needs_toolchain = wish->want == WANT_COMPILE || wish->want == WANT_LINK;
    if ((needs_toolchain && !toolchain_choose(plan, groundwork, error)) ||
        !(is_source ? source_prepare(plan, groundwork->toolchain, &translation.dropped, wish, error)
                    : code_prepare(plan, error)))
        return false;
    return !wish->captured || !plan->no_toolchain ||
           FAIL(error, STATUS_TOOLCHAIN, "%s", plan->no_toolchain);
}

bool plan_make(struct plan *plan, struct groundwork *groundwork, const struct wish *wish,
               const char *untracked, struct error *error)
{
    plan_begin(plan, wish, untracked);
    plan->wait = client_wait_limit(groundwork->client, wish->deadline);
    plan->roots.checks_content = text_equal(groundwork->client->settings.check, "content");
    if (!(wish->recording ? replay_prepare : request_prepare)(plan, groundwork, wish, error))
        return plan->arena.failed && FAIL_MEMORY(error);
    plan->submission.query.native |= wish->native;
    submission_fill(plan, &groundwork->client->settings, wish);
    return !plan->arena.failed || FAIL_MEMORY(error);
}
