/* Runs nvJitLink. Each fills in the artifact's toolchain, log and one image. */
#pragma once

#include "daemon/worker/job.h"

/* The request's source is PTX. */
bool nvjitlink_assemble(struct job *job);

bool nvjitlink_link(struct job *job);
