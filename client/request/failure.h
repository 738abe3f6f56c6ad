/* Puts a request's failure into words: what failed, on what, and what to do about it. */
#pragma once

#include "client/plan/plan.h"

/* Makes the error for a job that failed, from the daemon's error and the compiler's log. */
void failure_describe(struct plan *plan, const struct plan_context *planning, const char *log,
                      const struct error *cause, struct error *error);

/* Makes the error for a miss that may not or cannot be compiled. */
void failure_describe_miss(struct plan *plan, const struct plan_context *planning,
                           const struct job_spec *spec, const struct pairs *reasons,
                           struct error *error);
