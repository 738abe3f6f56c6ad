/* Chooses retry fixes: changes to the options with which a worker compiles again, when NVRTC
 * refuses or misreads code that nvcc accepts. The fixes depend only on the request and its files,
 * so the result can be cached like any other. If you change a fix, raise ARTIFACT_REVISION. */
#pragma once

#include "daemon/worker/job.h"

struct retry_fixes {
    bool padding;        /* Makes the virtual folders deeper. See PADDING. */
    bool default_device; /* Treats unannotated functions as device functions. */
    bool wide_integers;  /* Enables __int128. */
    bool prelude;        /* Declares the names that nvcc declares implicitly. */
    bool device_runtime; /* Declares the device runtime's functions. */
    bool libcudacxx;     /* Makes std another name for cuda::std. */
    bool exact_pow;      /* Works out pow(float, int) in double. */
};

/* Adds the fixes that the last attempt needs. That attempt's log must be in the job's artifact.
 * Returns false if there is no new fix to try. */
bool retry_fixes_add(struct retry_fixes *fixes, const struct job *job, bool had_errors);

/* Appends the request's options to `options`, with the fixes applied. */
void retry_fixes_apply(const struct retry_fixes *fixes, struct job *job, struct texts *options);
