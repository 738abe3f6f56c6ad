#include "client/plan/plan.h"

#include "client/files/program_id.h"
#include "client/gpu/detect_arch.h"
#include "lib/base/file.h"
#include "lib/cuda/arch.h"
#include "lib/cuda/nvcc_options.h"
#include "lib/cuda/nvjitlink_options.h"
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

bool plan_texts_borrow(struct texts *list, const char *const *items, size_t count, size_t limit,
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

bool request_content(struct arena *arena, const kcache_request *request, bool text,
                     const struct wait_limit *wait, struct bytes *content, bool *piped,
                     struct error *error)
{
    size_t limit = text ? LIMIT_FILE_BYTES : LIMIT_INPUTS_BYTES;
    struct loaded_file file;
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
    if (!file_load(arena, request->path, limit, wait, &file, error))
        return false;
    *piped = !S_ISREG(file.status.st_mode);
    *content = file.content;
    return true;
}

/* A pipe can be read only once, so its content is kept in case the request is planned again. */
bool plan_content_read(struct plan *plan, const struct job_spec *spec, bool text,
                       struct bytes *content, struct error *error)
{
    bool piped = false;
    bool read =
        request_content(&plan->arena, &spec->request, text, &plan->wait, content, &piped, error);
    if (read && piped)
        plan->piped = *content;
    return read;
}

static bool arch_resolve(const struct plan *plan, kcache_client *client, const char *text,
                         struct arch *arch, bool *native, struct error *error)
{
    *native = text_is_empty(text) || strcasecmp(text, "native") == 0;
    *arch = (struct arch){0};
    return *native ? arch_detect(client, plan->wait.deadline, &arch->number, error)
                   : arch_parse(text, arch, error);
}

/* An entry holds code for one architecture. If the options name architectures, the request's own
 * architecture must be among them. If the request has none, the options must all name the same
 * architecture. */
bool plan_arch_choose(struct plan *plan, kcache_client *client, const char *wanted,
                      const struct named_archs *named, struct error *error)
{
    struct query *query = &plan->submission.query;
    bool by_option = text_is_empty(wanted) && named->first.count;
    struct arch arch;
    if (!arch_resolve(plan, client, by_option ? named->first.items[0] : wanted, &arch,
                      &query->native, error))
        return false;
    query->arch = arena_text(&plan->arena, arch_format(arch).text);

    bool among = false;
    const char *other = NULL;
    LIST_EACH (name, &named->first) {
        bool native;
        if (!arch_resolve(plan, client, *name, &arch, &native, error))
            return false;
        if (text_equal(arch_format(arch).text, query->arch))
            among = true;
        else
            other = *name;
    }
    LIST_EACH (name, &named->more)
        among |= text_equal(*name, query->arch);
    return !other || (among && !by_option) ||
           FAIL(error, STATUS_INVALID,
                "%s is asked for as both %s and %s: name one architecture for each compile, and "
                "take -arch and -gencode out of the options",
                plan->title, query->arch, other);
}

/* If there is no toolchain, the submission names none, so that any toolchain's entry may be served.
 * Returns false if the search itself failed, as when memory or descriptors ran out. */
bool plan_toolchain_choose(struct plan *plan, struct plan_context *planning, struct error *error)
{
    struct submission *submission = &plan->submission;
    if (!planning->searched)
        planning->toolchain = client_toolchain_lately(planning->client, &planning->remembered,
                                                      &planning->no_toolchain);
    planning->searched = true;

    const struct toolchain *toolchain = planning->toolchain;
    if (!toolchain)
        *error = planning->no_toolchain;
    if (toolchain && plan->request.kind == JOB_COMPILE) {
        submission->query.build = toolchain->build.text;
        submission->library = toolchain->library;
        submission->builtins = toolchain->builtins;
        plan->paths.toolkit = toolchain->includes;
    } else if (!toolchain || !toolchain_linker(toolchain, &plan->arena, &submission->library,
                                               &submission->query.build, error)) {
        plan->no_toolchain = arena_text(&plan->arena, error->text);
    }
    return !plan->no_toolchain || error->status == STATUS_TOOLCHAIN;
}

bool plan_inputs_add(struct plan *plan, struct contents inputs, struct texts titles,
                     struct error *error)
{
    struct arena *arena = &plan->arena;
    size_t total = 0;
    plan->submission.inputs = inputs;
    for (size_t i = 0; i < inputs.count && i < titles.count; i++) {
        path_map_add(arena, &plan->paths, arena_format(arena, ROOT_INPUT_FORMAT, i + 1),
                     titles.items[i]);
        LIST_PUSH(arena, &plan->request.inputs, hash_of(inputs.items[i]));
        total += inputs.items[i].size;
    }
    return total <= LIMIT_INPUTS_BYTES ||
           FAIL(error, STATUS_LIMIT, "the inputs are past the limit of %zu MiB",
                LIMIT_INPUTS_BYTES / MIB);
}

bool plan_options_translate(struct plan *plan, kcache_client *client, const struct job_spec *spec,
                            struct error *error)
{
    struct translation translation;
    if (!nvcc_translate(&plan->arena, &plan->request.options, &translation, error))
        return false;
    plan->request.options = translation.options;
    plan->options_files = translation.files;
    LIST_EACH (option, &translation.for_nvlink)
        if (plan->request.kind == JOB_LINK && !nvlink_option_only_prints(*option))
            return FAIL(error, STATUS_INVALID,
                        "kcache links with nvJitLink, which has no equivalent of -Xnvlink %s: "
                        "leave it out",
                        *option);
    return plan_arch_choose(plan, client, spec->request.arch, &translation.archs, error);
}

bool plan_folder_add(struct plan *plan, struct error *error)
{
    struct request *request = &plan->request;
    char folder[PATH_MAX];
    if (!getcwd(folder, sizeof folder))
        return FAIL(error, STATUS_IO, "these options record the working folder, but: %s",
                    error_describe(errno));
    request->folder = arena_text(&plan->arena, folder);

    const char *spelled = working_folder_alias(&plan->arena, folder);
    if (spelled)
        LIST_PUSH(&plan->arena, &request->environment, {"PWD", spelled});
    return true;
}

bool plan_tool_choose(struct plan *plan, const kcache_client *client, const char *program,
                      struct error *error)
{
    struct arena *arena = &plan->arena;
    struct path_map *paths = &plan->paths;
    struct program_id id;
    paths->program_ids = program_ids_path(arena, &client->settings);
    if (!*program)
        return true;
    if (!program_id_read(program, paths->program_ids, &id))
        return FAIL(error, STATUS_TOOLCHAIN, "cannot read %s: %s", program, error_describe(errno));
    plan->submission.library = program;
    plan->submission.query.build = arena_text(arena, hash_format(id.hash).text);
    return true;
}
