/* Runs the jobs that use nvJitLink: assembling PTX, and linking. Each function fills in the
 * artifact's toolchain, its log and one image. */
#pragma once

#include "daemon/worker/job.h"

/* Assembles the request's source, which is PTX. */
bool nvjitlink_assemble(struct job *job);

bool nvjitlink_link(struct job *job);
