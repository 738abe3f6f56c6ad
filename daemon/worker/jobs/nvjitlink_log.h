/* Turns nvJitLink's log of a failed link into a clear error message, with demangled names. */
#pragma once

#include "daemon/worker/job.h"

/* Returns true if the log reports an error. The log must be checked because nvJitLink returns
 * success for a duplicate definition. */
bool nvjitlink_log_has_error(const char *log);

/* Sets the job's error from the artifact's log, with demangled names. Always returns false. */
bool nvjitlink_log_raise(struct job *job);
