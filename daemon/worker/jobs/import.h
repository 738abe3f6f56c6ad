/* Runs an import job, which makes an artifact from a file of compiled code. The artifact has an
 * image for each of the file's modules that the job's GPU can run. */
#pragma once

#include "daemon/worker/job.h"

bool import_run(struct job *job);
