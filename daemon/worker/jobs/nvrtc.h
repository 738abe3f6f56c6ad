/* Runs a compile job with NVRTC. */
#pragma once

#include "daemon/worker/job.h"

/* Fills in the job's artifact, or its error. */
bool nvrtc_compile(struct job *job);
