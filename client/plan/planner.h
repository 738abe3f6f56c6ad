/* Makes the plan for a request, by calling the planning function for its kind of job. */
#pragma once

#include "client/plan/plan.h"

/* `untracked` is NULL, or the reason why an earlier attempt at this request could not be cached. */
bool plan_make(struct plan *plan, struct plan_context *planning, const struct job_spec *spec,
               const char *untracked, struct error *error);
