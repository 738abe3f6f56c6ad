/* Plans an import of code that is compiled already. It needs no toolchain. */
#include "client/plan/plan.h"
#include "client/plan/rewrite.h"

bool import_plan(struct plan *plan, struct plan_context *planning, const struct job_spec *spec,
                 struct error *error)
{
    struct bytes content;
    struct contents inputs = {0};
    if (!plan_content_read(plan, spec, false, &content, error))
        return false;
    LIST_PUSH(&plan->arena, &inputs, content);
    if (!plan_inputs_add(plan, inputs, (struct texts){&plan->title, 1, 0}, error) ||
        !plan_options_translate(plan, planning->client, spec, error))
        return false;
    rewrite_code(plan);
    return true;
}
