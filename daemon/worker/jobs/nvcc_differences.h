/* Finds where the code that NVRTC made of a rewritten source may differ from nvcc's. */
#pragma once

#include "daemon/worker/jobs/nvrtc_retry.h"

/* Returns true if the failed compile might succeed without nvcc's predefined macros. */
bool predefined_macros_may_be_at_fault(struct job *job);

/* Appends a warning to the log of a finished compile, for each difference that may affect it. */
void differences_warn(struct job *job, const struct retry_fixes *fixes);
