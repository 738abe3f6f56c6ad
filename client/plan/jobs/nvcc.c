/* Plans a compile of CUDA C++ by nvcc, whose result is an ordinary artifact. compile_plan has read
 * the source. */
#include "client/files/tool_paths.h"
#include "client/plan/plan.h"
#include "lib/cuda/nvcc_options.h"
#include "lib/cuda/nvrtc_options.h"
#include "lib/cuda/tool_options.h"

#include <stdlib.h>
#include <unistd.h>

#define NO_NVCC "there is no nvcc: put it on PATH, or set KCACHE_NVCC or CUDA_HOME"

/* Returns "" if there is no nvcc. */
static const char *nvcc_find(struct arena *arena, const struct settings *settings)
{
    static const char *const homes[] = {"CUDA_HOME", "CUDA_PATH"};
    if (*settings->nvcc)
        return text_equal(settings->nvcc, "none") ? "" : settings->nvcc;
    const char *found = NULL;
    for (size_t i = 0; i < COUNT_OF(homes) && !found; i++)
        if (!text_is_empty(secure_getenv(homes[i])))
            found = executable_in(arena, arena_format(arena, "%s/bin", secure_getenv(homes[i])),
                                  "nvcc");
    found = found ? found : path_search(arena, "nvcc");
    found = found ? found : executable_in(arena, "/usr/local/cuda/bin", "nvcc");
    return found ? found : "";
}

/* Drops the options that choose the architecture or the kind of output, which kcache sets. */
static struct texts options_keep(struct arena *arena, const struct texts *given)
{
    struct texts kept = {0};
    for (size_t i = 0; i < given->count;) {
        struct option_use use = option_match(nvcc_option_table, given, i);
        if (use.role == ROLE_RELOCATABLE_OBJECT)
            LIST_PUSH(arena, &kept, "-rdc=true");
        else if (use.role != ROLE_ARCH && use.role != ROLE_CODE &&
                 (use.role < ROLE_CUBIN || use.role > ROLE_OBJECT))
            option_copy(arena, given, use, &kept);
        i += use.count;
    }
    return kept;
}

static bool request_check(struct plan *plan, const struct job_spec *spec, struct tool_call *call,
                          struct error *error)
{
    const struct request *request = &plan->request;
    if (request->expressions.count)
        return FAIL(error, STATUS_INVALID,
                    "nvcc takes no name expressions, such as '%s': instantiate the template in the "
                    "source, and use the kernel by that name",
                    request->expressions.items[0]);
    if (request->headers.count)
        return FAIL(error, STATUS_INVALID,
                    "nvcc takes no in-memory headers, such as %s: write it to a file",
                    request->headers.items[0].name);
    if (spec->request.flags & KCACHE_RAW)
        return FAIL(error, STATUS_INVALID, "a raw request is for NVRTC, and cannot go to nvcc");
    if (options_find(&request->options, OPTION_LTO))
        return FAIL(error, STATUS_INVALID,
                    "kcache gets no LTO IR from nvcc: leave out -dlto, or use NVRTC");

    struct texts words = {0};
    LIST_PUSH(&plan->arena, &words, "-cubin");
    LIST_PUSH(&plan->arena, &words, arena_format(&plan->arena, "./%s", plan->title));
    LIST_EACH (option, &request->options)
        LIST_PUSH(&plan->arena, &words, *option);
    *call = tool_call_read(&plan->arena, TOOL_NVCC, &words);
    const char *problem = call->bypass.name ? call->bypass.value
                          : call->output_is_named || call->depfile
                              ? "its options name an output file"
                          : call->native_cpu ? "its options depend on this machine's processor"
                                             : NULL;
    return !problem ||
           FAIL(error, STATUS_INVALID, "cannot compile %s with nvcc: %s", plan->title, problem);
}

bool nvcc_plan(struct plan *plan, struct plan_context *planning, const struct job_spec *spec,
               struct error *error)
{
    struct arena *arena = &plan->arena;
    struct request *request = &plan->request;
    struct named_archs archs = nvcc_archs(arena, &request->options);
    struct tool_call call;
    request->kind = JOB_NVCC;
    request->options = options_keep(arena, &request->options);
    if (!request_check(plan, spec, &call, error) ||
        !plan_arch_choose(plan, planning->client, spec->request.arch, &archs, error))
        return false;

    const char *arch = plan->submission.query.arch;
    const char *indirect = named_archs_indirect(&archs, arch);
    if (indirect)
        LIST_PUSH(arena, &request->options,
                  arena_format(arena, INDIRECT_ARCH_OPTION "%s,code=%s", indirect, arch));

    /* Internal symbols are named after the source's path, and must differ within one link. */
    plan->source_path = request->name;
    request->name = text_base_name(request->name);
    if (call.relocatable)
        request->name =
            arena_format(arena, "%.8s-%s",
                         hash_format(hash_of(bytes_of_text(request->source))).text, request->name);
    if (call.debug || call.line_info || plan->uncacheable) {
        request->name = path_absolute(arena, plan->source_path);
        if (!plan_folder_add(plan, error))
            return false;
    }
    const char *program = nvcc_find(arena, &planning->client->settings);
    plan->no_toolchain = *program ? NULL : NO_NVCC;
    nvcc_paths_make(arena, request, plan->source_path, program, &plan->paths);
    return plan_tool_choose(plan, planning->client, program, error);
}
