/* kcache compile: compiles CUDA C++ or PTX files, or finds them in the cache. */
#include "cli/results.h"

int compile_run(struct command *command)
{
    return file_jobs_run(command, JOB_COMPILE);
}
