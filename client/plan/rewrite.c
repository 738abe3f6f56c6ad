#include "client/plan/rewrite.h"

#include "client/files/std_headers.h"
#include "lib/base/file.h"
#include "lib/cuda/nvjitlink_options.h"
#include "lib/cuda/nvrtc_options.h"

#include <stdlib.h>
#include <unistd.h>

#define HOST_FOLDER "/usr/include"
#define SYSTEM_FOLDER_FLAG "-Xcudafe=--sys_include="

/* From CUDA 13, CUB, Thrust and libcu++ are in a folder of their own. */
#define CCCL_FOLDER "/cccl"

static const char *root_add(struct plan *plan, const char *kind, unsigned number,
                            const char *folder)
{
    struct arena *arena = &plan->arena;
    size_t length = strlen(folder);
    while (length && folder[length - 1] == '/')
        length--;
    return path_map_add(arena, &plan->paths, arena_format(arena, ROOT_PREFIX "%s%u>", kind, number),
                        arena_format(arena, "%.*s", (int)length, *folder ? folder : "."));
}

static void folders_rename(struct plan *plan)
{
    struct arena *arena = &plan->arena;
    struct request *request = &plan->request;
    const char *name = text_base_name(request->name);
    plan->paths.base =
        (const char *)arena_copy(arena, bytes_of(request->name, (size_t)(name - request->name)))
            .data;
    plan->paths.has_fixed_names = true;
    request->name = *name ? name : DEFAULT_PROGRAM_NAME;

    unsigned includes = 0;
    unsigned pre_includes = 0;
    LIST_EACH (option, &request->options) {
        const char *folder = text_after(*option, "-I");
        const char *file = text_after(*option, "--pre-include=");
        if (folder && *folder)
            *option = arena_format(arena, "-I%s", root_add(plan, "include", ++includes, folder));
        /* A pre-include that is not in the working folder is left for NVRTC to find on the search
         * path. */
        else if (file && access(file, F_OK) == 0)
            *option = arena_format(
                arena, "--pre-include=%s/%s",
                root_add(plan, "pre-include", ++pre_includes, path_folder(arena, file)),
                text_base_name(file));
    }
}

/* Adds a system include folder, whose headers raise no warnings. That matters because libcu++
 * defines many of the same macros as kcache's standard headers, without checking first. NVRTC
 * cannot pass a path with white space or a comma through -Xcudafe, so such a path gets -I. */
static void system_folder_add(struct plan *plan, const char *folder, const char *suffix)
{
    const char *flag = strpbrk(folder, " \t\r\n,") ? "-I" : SYSTEM_FOLDER_FLAG;
    LIST_PUSH(&plan->arena, &plan->request.options,
              arena_format(&plan->arena, "%s%s%s", flag, folder, suffix));
}

static void search_path_extend(struct plan *plan, const struct texts *toolkit, bool real_paths)
{
    LIST_PUSH(&plan->arena, &plan->paths.list, {.name = ROOT_STANDARD});
    LIST_PUSH(&plan->arena, &plan->paths.list, {ROOT_TOOLKIT, *toolkit});
    if (!real_paths) {
        LIST_PUSH(&plan->arena, &plan->request.options,
                  SYSTEM_FOLDER_FLAG ROOT_TOOLKIT CCCL_FOLDER);
        LIST_PUSH(&plan->arena, &plan->request.options, SYSTEM_FOLDER_FLAG ROOT_TOOLKIT);
        LIST_PUSH(&plan->arena, &plan->request.options, SYSTEM_FOLDER_FLAG ROOT_STANDARD);
        return;
    }
    /* kcache's standard headers go first, because the toolkit's real folder may also hold the
     * host's headers. */
    LIST_PUSH(&plan->arena, &plan->request.options, "-I" ROOT_STANDARD);
    LIST_EACH (folder, toolkit) {
        system_folder_add(plan, *folder, CCCL_FOLDER);
        system_folder_add(plan, *folder, "");
    }
}

static bool is_same_folder(const struct stat *one, const char *path)
{
    struct stat other;
    return stat(path, &other) == 0 && one->st_dev == other.st_dev && one->st_ino == other.st_ino;
}

/* Drops each -I that names the toolkit's folder, as builds often do. Some of the toolkit's headers
 * compile only as system headers, and -I would make them ordinary headers. */
static void toolkit_options_drop(struct plan *plan, const struct texts *toolkit)
{
    struct texts *options = &plan->request.options;
    size_t kept = 0;
    LIST_EACH (option, options) {
        struct stat named;
        bool is_toolkit = false;
        if (text_after(*option, "-I") && stat(*option + strlen("-I"), &named) == 0)
            LIST_EACH (folder, toolkit)
                is_toolkit |=
                    is_same_folder(&named, *folder) ||
                    is_same_folder(&named, arena_format(&plan->arena, "%s" CCCL_FOLDER, *folder));
        if (!is_toolkit)
            options->items[kept++] = *option;
    }
    options->count = kept;
}

/* The host compiler searches its own folder last, even if -I names it. Returns true if an option
 * named that folder, and was dropped. */
static bool host_folder_options_drop(struct texts *options)
{
    size_t kept = 0;
    LIST_EACH (option, options)
        if (!text_equal(*option, "-I" HOST_FOLDER) && !text_equal(*option, "-I" HOST_FOLDER "/"))
            options->items[kept++] = *option;
    bool dropped = kept < options->count;
    options->count = kept;
    return dropped;
}

static bool is_predefined(struct arena *arena, const char *name)
{
    const struct standard_header *header = standard_header_find(text_base_name(PREDEFINED_PATH));
    const char *line = arena_format(arena, "#define %s ", name);
    return memmem(header->text, header->size, line, strlen(line));
}

static void predefined_macros_add(struct plan *plan)
{
    struct texts options = {0};
    LIST_PUSH(&plan->arena, &options, PREDEFINED_OPTION);
    LIST_EACH (option, &plan->request.options) {
        LIST_PUSH(&plan->arena, &options, *option);
        if (text_after(*option, "-U") && is_predefined(&plan->arena, *option + strlen("-U")))
            LIST_PUSH(&plan->arena, &options,
                      arena_format(&plan->arena, "-DKCACHE_%s", *option + 1));
    }
    plan->request.options = options;
}

void rewrite_apply(struct plan *plan, const struct toolchain *toolchain, bool real_paths)
{
    struct request *request = &plan->request;
    request->rewrite = REWRITE_OF_SOURCE;
    request->source = text_skip_bom(request->source);
    LIST_EACH (header, &request->headers)
        header->value = text_skip_bom(header->value);
    plan->paths.strip_bom = true;

    const struct texts *toolkit = toolchain ? &toolchain->includes : &(struct texts){0};
    toolkit_options_drop(plan, toolkit);
    bool names_host_folder = host_folder_options_drop(&request->options);
    if (!real_paths)
        folders_rename(plan);
    search_path_extend(plan, toolkit, real_paths);
    if (names_host_folder)
        system_folder_add(plan, HOST_FOLDER, "");
    predefined_macros_add(plan);
}

void rewrite_code(struct plan *plan)
{
    struct request *request = &plan->request;
    struct texts options = {0};
    LIST_EACH (option, &request->options)
        if (nvjitlink_option_applies(*option))
            LIST_PUSH(&plan->arena, &options, *option);

    if (request->source) {
        path_map_add(&plan->arena, &plan->paths,
                     arena_format(&plan->arena, ROOT_INPUT_FORMAT, (size_t)1), plan->title);
        request->source = text_skip_bom(request->source);
    }
    *request = (struct request){
        .name = text_base_name(request->name),
        .source = request->source,
        .options = options,
        .rewrite = REWRITE_OF_CODE,
        .kind = request->kind,
        .inputs = request->inputs,
        .lowered = request->lowered,
    };
}

static bool is_temporary(struct arena *arena, const char *path)
{
    const char *named = secure_getenv("TMPDIR");
    if (text_is_empty(named))
        return text_after(path, "/tmp/");
    return text_after(path,
                      arena_format(arena, "%s%s", named, text_ends_with(named, "/") ? "" : "/"));
}

void rewrite_intercepted(struct plan *plan, bool relocatable)
{
    struct arena *arena = &plan->arena;
    struct request *request = &plan->request;
    if (is_temporary(arena, request->name))
        request->name = arena_format(
            arena, "%s/%s", root_add(plan, "temporary", 1, path_folder(arena, request->name)),
            text_base_name(request->name));
    if (!relocatable)
        return;

    struct texts options = {0};
    unsigned includes = 0;
    for (size_t i = 0; i < request->options.count;) {
        struct option_use use = option_read(&request->options, i);
        if (use.role == OPTION_INCLUDE && *use.value)
            LIST_PUSH(
                arena, &options,
                arena_format(arena, "-I%s", root_add(plan, "include", ++includes, use.value)));
        else
            option_copy(arena, &request->options, use, &options);
        i += use.count;
    }
    request->options = options;
}
