#include "client/request/link.h"

#include "client/request/link_libraries.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/cuda/source_text.h"
#include "proto/limits.h"

#define MAX_NAMED_INPUTS 3

bool link_job_check(size_t count, struct error *error)
{
    return (count && count <= LIMIT_INPUTS) ||
           FAIL(error, count ? STATUS_LIMIT : STATUS_INVALID, "a link takes from 1 to %zu inputs",
                LIMIT_INPUTS);
}

void link_job_release(struct link_job *job)
{
    request_release(&job->result);
    arena_release(&job->arena);
}

static struct texts texts_join(struct arena *arena, const char *const *first, size_t first_count,
                               const char *const *second, size_t second_count)
{
    struct texts all = {0};
    for (size_t i = 0; i < first_count && i <= LIMIT_EXPRESSIONS; i++)
        LIST_PUSH(arena, &all, first ? first[i] : NULL);
    for (size_t i = 0; i < second_count && i <= LIMIT_EXPRESSIONS; i++)
        LIST_PUSH(arena, &all, second ? second[i] : NULL);
    return all;
}

/* Every binary format except an archive has a NUL near its start. Text has no NUL, or only a final
 * NUL. */
static bool is_text(struct bytes content)
{
    size_t head = content.size < KIB ? content.size : KIB;
    bool wide = bytes_start_with(content, "\xff\xfe") || bytes_start_with(content, "\xfe\xff");
    return wide || (!bytes_start_with(content, "!<") &&
                    (head < 2 || !memchr(content.data, '\0', head - 1)));
}

static kcache_request part_request(struct link_job *job, const kcache_request *input,
                                   struct bytes text, bool lto, struct texts *more_names)
{
    struct arena *arena = &job->arena;
    const kcache_link_options *common = &job->options;
    kcache_request request = *input;
    request.source = (const char *)arena_copy(arena, text).data;
    request.source_size = text.size;
    request.arch = common->arch;
    request.flags |= common->flags & KCACHE_CACHED_ONLY;
    request.timeout_ms = request.timeout_ms ? request.timeout_ms : common->timeout_ms;

    bool is_ptx = text_is_ptx(text_skip_bom(request.source));
    struct texts options = texts_join(arena, common->options, common->option_count, input->options,
                                      input->option_count);
    LIST_PUSH(arena, &options, lto && !is_ptx ? "-dlto" : "-rdc=true");
    request.options = options.items;
    request.option_count = options.count;
    if (!is_ptx) {
        struct texts names = texts_join(arena, input->names, input->name_count, more_names->items,
                                        more_names->count);
        request.names = names.items;
        request.name_count = names.count;
        more_names->count = 0;
    }
    return request;
}

/* Copies the code, names and warnings of one compiled input into the job. If the input failed to
 * compile, copies its error and returns false. */
static bool part_take(struct link_job *job, const struct pending_request *part, struct bytes *code,
                      struct buffer *log)
{
    struct pending_request *result = &job->result;
    buffer_append_text(log, part->log);
    if (!part->artifact) {
        result->error = part->error;
        return false;
    }
    const struct artifact *artifact = &part->artifact->record;
    const struct image *image = artifact_image(artifact);
    struct bytes machine = image->ltoir.size ? image->ltoir : image->cubin;
    /* nvJitLink merges .common variables only if it assembles their PTX in the link itself. */
    if (strstr(image->ptx, ".common"))
        machine.size = 0;
    *code = arena_copy(&job->arena, machine.size ? machine : bytes_of_text(image->ptx));
    LIST_EACH (pair, &artifact->lowered)
        LIST_PUSH(&job->arena, &result->spec.lowered,
                  {arena_text(&job->arena, pair->name), arena_text(&job->arena, pair->value)});
    return true;
}

/* Compiles each part of the job spec that is text, and replaces the text with the compiled code. */
static bool parts_compile(kcache_client *client, struct link_job *job, bool lto, struct buffer *log)
{
    struct contents *parts = &job->result.spec.parts;
    struct pending_request *requests = arena_new(&job->arena, parts->count, sizeof *requests);
    struct texts names = job->names;
    size_t count = 0;
    for (size_t i = 0; requests && i < parts->count; i++)
        if (is_text(parts->items[i]))
            requests[count++].spec =
                (struct job_spec){.request = part_request(job, &job->inputs[i].spec.request,
                                                          parts->items[i], lto, &names),
                                  .is_link_input = true,
                                  .deadline = job->result.spec.deadline};
    if (!requests || job->arena.failed)
        return FAIL_MEMORY(&job->result.error);

    batch_run(client, requests, count, NULL);
    bool compiled = true;
    for (size_t i = 0; i < parts->count; i++) {
        if (!is_text(parts->items[i]))
            continue;
        compiled = compiled && part_take(job, requests, &parts->items[i], log);
        request_release(requests++);
    }
    return compiled && (!job->arena.failed || FAIL_MEMORY(&job->result.error));
}

/* If the link failed, links `other` instead, unless it has the same parts. Keeps the first error if
 * that fails too. */
static void link_retry(kcache_client *client, struct pending_request *result, struct job_spec other)
{
    if (result->artifact || result->spec.parts.count == other.parts.count ||
        result->error.status == STATUS_CANCELLED)
        return;
    struct pending_request retry = {.spec = other};
    batch_run(client, &retry, 1, NULL);
    request_release(retry.artifact ? result : &retry);
    if (retry.artifact)
        *result = retry;
}

static void parts_link(kcache_client *client, struct link_job *job, struct buffer *log)
{
    struct pending_request *result = &job->result;
    result->spec.parts.capacity = result->spec.titles.capacity = 0; /* The lists are shared. */
    const struct job_spec alone = result->spec;
    struct texts missing = link_libraries_add(&job->arena, client, false, &result->spec);
    batch_run(client, result, 1, NULL);

    /* LTO IR is compressed, so a call of the device runtime cannot be seen in it. */
    if (!result->artifact && (job->options.flags & KCACHE_LTO)) {
        struct job_spec with_runtime = alone;
        link_libraries_add(&job->arena, client, true, &with_runtime);
        link_retry(client, result, with_runtime);
    }
    /* nvlink takes only the members of a library that it needs, whereas kcache takes them all. So
     * a link that fails with the libraries may work without them. */
    link_retry(client, result, alone);
    for (size_t i = 0; !result->artifact && i < missing.count; i++)
        buffer_append_text(
            log, arena_format(&job->arena, "note: no -L folder holds %s\n", missing.items[i]));
}

static void attempt_run(kcache_client *client, struct link_job *job, const struct job_spec *spec,
                        bool lto)
{
    struct pending_request *result = &job->result;
    struct buffer log = {0};
    *result = (struct pending_request){.spec = *spec};
    result->spec.parts = (struct contents){0};
    LIST_EACH (content, &spec->parts)
        LIST_PUSH(&job->arena, &result->spec.parts, *content);

    if (parts_compile(client, job, lto, &log)) {
        parts_link(client, job, &log);
        buffer_append_text(&log, result->log);
    }
    result->log = buffer_finish_text(&log, &job->arena);
    if (result->artifact)
        result->artifact->log = arena_text(&result->artifact->arena, result->log);
}

/* Reads each input once, and names the link after its first few inputs. */
static bool job_spec_make(const kcache_client *client, struct link_job *job, struct job_spec *spec,
                          struct error *error)
{
    struct arena *arena = &job->arena;
    const kcache_link_options *options = &job->options;
    const char *name = "";
    for (size_t i = 0; i < job->count; i++) {
        const char *path = job->inputs[i].spec.request.path;
        const char *title = text_is_empty(path) ? arena_format(arena, "input %zu", i + 1) : path;
        LIST_PUSH(arena, &spec->titles, title);
        if (i <= MAX_NAMED_INPUTS)
            name = arena_format(arena, "%s%s%s", name, i ? "+" : "",
                                i < MAX_NAMED_INPUTS ? text_base_name(title) : "more");
    }
    spec->request = (kcache_request){
        .path = name,
        .arch = options->arch,
        .options = options->options,
        .option_count = options->option_count,
        .flags = options->flags & ~(uint64_t)KCACHE_LTO,
        .timeout_ms = options->timeout_ms,
        .label = options->label,
    };
    if (options->deadline_ms)
        spec->deadline = deadline_after(options->deadline_ms);
    for (size_t i = 0; i < job->count; i++) {
        struct bytes content;
        struct wait_limit wait = client_wait_limit(client, spec->deadline);
        if (!request_content(arena, &job->inputs[i].spec.request, false, &wait, &content,
                             &(bool){false}, error))
            return false;
        LIST_PUSH(arena, &spec->parts, content);
    }
    return !arena->failed || FAIL_MEMORY(error);
}

void link_job_run(kcache_client *client, struct link_job *job)
{
    struct pending_request *result = &job->result;
    struct job_spec spec = {.kind = JOB_LINK};
    bool lto = job->options.flags & KCACHE_LTO;
    if (!job_spec_make(client, job, &spec, &result->error)) {
        result->spec = spec;
        return;
    }
    attempt_run(client, job, &spec, lto);

    /* After LTO, the linker cannot say which input lacks a symbol. An ordinary link can. */
    if (!lto || result->artifact || result->stage != STAGE_DONE ||
        result->error.status != STATUS_COMPILE)
        return;
    struct pending_request optimised = *result;
    spec.request.label = NULL;
    attempt_run(client, job, &spec, false);
    bool clearer = !result->artifact && result->error.status == STATUS_COMPILE;
    request_release(clearer ? &optimised : result);
    if (!clearer)
        *result = optimised;
}
