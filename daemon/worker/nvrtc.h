/* Runs NVRTC on a job's request, against the job's view of the files. */
#pragma once

#include "daemon/worker/job.h"

/* Fills in the artifact's toolchain, log, lowered names and one image. May lower the job's
 * architecture, for a GPU that NVRTC does not know. */
bool nvrtc_compile(struct job *job);
