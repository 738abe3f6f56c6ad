/* kcache add: imports code that is already compiled. */
#include "cli/results.h"

int add_run(struct command *command)
{
    return file_jobs_run(command, JOB_IMPORT);
}
