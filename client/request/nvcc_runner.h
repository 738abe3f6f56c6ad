/* Runs a JOB_NVCC through the program kcache-nvcc. The library cannot run nvcc itself, because it
 * may not have children or handle signals in an application's process. */
#pragma once

#include "client/request/job_runner.h"

/* Returns NULL if memory ran out. */
struct job_runner *nvcc_runner_new(void);
