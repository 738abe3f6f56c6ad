/* Plans a program's own call of nvcc or ptxas. */
#include "client/plan/plan.h"
#include "lib/base/file.h"
#include "proto/limits.h"

#include <stdlib.h>

/* The name that the tool is shown in place of a temporary file's. */
#define FIXED_STEM "kcache-input"
#define FIXED_TARGET "/kcache-output"

/* Returns the part of the source's real folder below a temporary folder. That is "" for a file
 * directly in a temporary folder, and NULL for a file outside them all. */
static const char *below_temporary_folder(struct arena *arena, const char *source)
{
    const char *folder = path_resolve(arena, path_folder(arena, source));
    const char *const candidates[] = {secure_getenv("TMPDIR"), "/tmp"};
    for (size_t i = 0; i < COUNT_OF(candidates); i++) {
        const char *rest = text_is_empty(candidates[i])
                               ? NULL
                               : text_after(folder, path_resolve(arena, candidates[i]));
        if (rest && (!*rest || *rest == '/'))
            return rest;
    }
    return NULL;
}

/* The source's path goes into internal symbols, which must differ between the files of one link,
 * and into debug information, which must lead to the real file. So only device code that has
 * neither gets fixed names. */
static bool source_name_choose(struct plan *plan, const struct tool_call *call, struct error *error)
{
    const char *below = below_temporary_folder(&plan->arena, call->source);
    const char *name = text_base_name(call->source);
    const char *extension = strrchr(name, '.') ? strrchr(name, '.') : "";
    bool is_ptxas = call->tool == TOOL_PTXAS;
    bool fixed = !call->debug && !call->uses_output_name &&
                 (is_ptxas || (!text_equal(call->output_name, "object") && !call->relocatable &&
                               (!call->line_info || below)));
    bool is_temporary_file = below && (!*below || is_ptxas);
    plan->request.name = !fixed ? call->source
                         : is_temporary_file
                             ? arena_format(&plan->arena, FIXED_STEM "%s", extension)
                             : name;
    return fixed || plan_folder_add(plan, error);
}

/* The output's path is in the key only if it reaches what the tool writes. With fixed names, the
 * depfile's target gets one too. */
static void output_name_add(struct plan *plan, const struct tool_call *call)
{
    struct request *request = &plan->request;
    if (call->uses_output_name)
        LIST_PUSH(&plan->arena, &request->environment, {"output", call->output});
    if (call->default_target && request->folder) {
        LIST_PUSH(&plan->arena, &request->environment, {"target", call->default_target});
    } else if (call->default_target) {
        LIST_PUSH(&plan->arena, &request->options, "-MT=" FIXED_TARGET);
        LIST_PUSH(&plan->arena, &plan->paths.renames, {FIXED_TARGET, call->default_target});
    }
}

static const char *archs_join(struct arena *arena, const struct texts *archs)
{
    const char *all = "";
    LIST_EACH (arch, archs)
        all = arena_format(arena, "%s%s%s", all, *all ? "," : "", *arch);
    return !*all ? "default" : strlen(all) > LIMIT_ARCH_BYTES ? "several" : all;
}

bool tool_plan(struct plan *plan, struct plan_context *planning, const struct job_spec *spec,
               struct error *error)
{
    struct arena *arena = &plan->arena;
    const struct tool_command *command = spec->tool;
    const struct tool_call *call = &command->call;
    struct request *request = &plan->request;
    struct loaded_file source;
    if (!file_load(arena, call->source, LIMIT_FILE_BYTES, NULL, &source, error))
        return false;
    request->source = (const char *)source.content.data;
    if (strlen(request->source) != source.content.size) /* The text ends at the first NUL. */
        LIST_PUSH(arena, &request->inputs, hash_of(source.content));

    request->options = (struct texts){call->options.items, call->options.count, 0};
    LIST_EACH (fact, &command->machine)
        LIST_PUSH(arena, &request->environment, *fact);
    plan->submission.query.arch = archs_join(arena, &call->archs);
    if (!source_name_choose(plan, call, error))
        return false;
    output_name_add(plan, call);
    return plan_tool_choose(plan, planning->client, call->source, command->name, command->program,
                            error);
}
