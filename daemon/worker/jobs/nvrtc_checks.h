/* Refuses a compile that cannot be cached, or whose code would mean what neither nvcc's nor plain
 * NVRTC's means. Each function looks at the request, and at the files that the job has read. */
#pragma once

#include "daemon/worker/jobs/nvrtc_retry.h"

/* Call this after a compile has succeeded. It fails with STATUS_UNTRACKED if the compile is to be
 * cached, and may depend on the date or the time. */
bool clock_check(struct job *job, const struct retry_fixes *fixes);

/* Fails if the user's code has a name for which kcache's standard headers cannot give nvcc's
 * meaning. The error then replaces the job's log. */
bool stand_ins_check(struct job *job, const struct retry_fixes *fixes, bool compiled);

/* Call this after a compile has succeeded. It fails if the fix for pow(float, int) may have renamed
 * a symbol that other code can see. */
bool pow_check(struct job *job, const struct retry_fixes *fixes);

/* Call this after a compile has succeeded. NVRTC can accept unannotated constexpr functions only by
 * also turning host variables into device variables. This fails if it did that unasked. */
bool host_variables_check(struct job *job, const struct retry_fixes *fixes);
