/* Remedies: where NVRTC refuses or misreads what nvcc would take, the worker changes the options
 * and tries again. Which ones are needed follows from the request and its files alone, so the
 * result is as cacheable as any other. Changing one means raising the rewrite's version. */
#pragma once

#include "daemon/worker/job.h"

struct retry_fixes {
    bool padding;        /* Deeper made-up folders; see PADDING. */
    bool default_device; /* Functions with no annotation are device functions. */
    bool wide_integers;  /* __int128. */
    bool prelude;        /* The names that nvcc declares unasked. */
};

/* After an attempt, whose log is in the job's artifact. False if there is nothing more to try. */
bool retry_fixes_add(struct retry_fixes *fixes, const struct job *job, bool had_errors);

/* Appends the request's options, with the remedies applied. */
void retry_fixes_apply(const struct retry_fixes *fixes, struct job *job, struct texts *options);
