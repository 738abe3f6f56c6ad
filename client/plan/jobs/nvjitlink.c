/* Plans the jobs of nvJitLink: assembling PTX, and linking. Neither reads any header. */
#include "client/plan/plan.h"
#include "client/plan/rewrite.h"
#include "lib/cuda/nvrtc_options.h"

/* compile_plan calls this after it has read the source and found it to be PTX. */
bool assemble_plan(struct plan *plan, struct plan_context *planning, const struct job_spec *spec,
                   struct error *error)
{
    if (!plan_options_translate(plan, planning->client, spec, error) ||
        !plan_toolchain_choose(plan, planning, error))
        return false;
    const char *unknown = options_find(&plan->request.options, OPTION_UNKNOWN);
    if (unknown)
        return FAIL(error, STATUS_INVALID, "the option %s does not apply to PTX: leave it out",
                    unknown);
    rewrite_code(plan);
    return true;
}

bool link_plan(struct plan *plan, struct plan_context *planning, const struct job_spec *spec,
               struct error *error)
{
    plan->request.lowered = spec->lowered;
    if (!plan_inputs_add(plan, spec->parts, spec->titles, error) ||
        !plan_options_translate(plan, planning->client, spec, error) ||
        !plan_toolchain_choose(plan, planning, error))
        return false;
    rewrite_code(plan);
    return true;
}
