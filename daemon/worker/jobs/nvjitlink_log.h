/* Puts what nvJitLink says of a failed link into words, with names that people can read. */
#pragma once

#include "daemon/worker/job.h"

/* Whether the log reports an error. nvJitLink returns success for a duplicate definition. */
bool nvjitlink_log_has_error(const char *log);

/* Sets the job's error from the artifact's log, and demangles the names in that. Returns false. */
bool nvjitlink_log_raise(struct job *job);
