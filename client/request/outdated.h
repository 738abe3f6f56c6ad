/* Finds the entries of kcache 1.0 and 1.1 that cannot be proved right for a request by source.
 * Their labels still serve them. */
#pragma once

#include "client/plan/plan.h"

/* Returns why the entry may not be what a compile would give now, or NULL. Its manifest must match
 * the files. */
const char *outdated_reason(struct arena *arena, const struct plan *plan,
                            const struct artifact *artifact, const struct manifest *manifest);
