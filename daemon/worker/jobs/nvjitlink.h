/* Runs nvJitLink. Each fills in the artifact's toolchain, log and one image. */
#pragma once

#include "daemon/worker/job.h"

/* The request's source is PTX. */
bool linker_assemble(struct job *job);

bool linker_link(struct job *job);
