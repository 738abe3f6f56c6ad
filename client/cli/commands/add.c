/* kcache add: takes in code that is compiled already. */
#include "client/cli/results.h"

int add_run(struct command *command)
{
    return files_run(command, JOB_IMPORT);
}
