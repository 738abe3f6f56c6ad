/* Compiling with NVRTC. */
#pragma once

#include "daemon/worker/job.h"

/* Fills in the job's artifact, or its error. */
bool nvrtc_compile(struct job *job);

/* One call of the compiler. It has the name, headers and architecture of the job's request. */
struct attempt {
    struct view *view;
    const char *source;
    struct texts options, expressions;
};

/* Leaves the log in the job's artifact, and if it returns 0 the code. */
int nvrtc_attempt(struct job *job, const struct attempt *attempt);

bool nvrtc_has_pch(void);
