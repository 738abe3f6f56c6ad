/* Writes a depfile: a rule for make or ninja that lists the files that an output was built from. A
 * zeroed struct depfile is empty. */
#pragma once

#include "client/cli/command.h"
#include "client/compile/plan.h"

#include <jansson.h>

struct depfile {
    json_t *paths; /* A JSON object that serves as a set of paths. */
};

void depfile_add(struct depfile *depfile, const char *path);
/* Adds the plan's options files, and the headers in its entry's manifest. */
void depfile_add_inputs(struct depfile *depfile, const struct plan *plan, struct bytes manifest);

bool depfile_write(struct depfile *depfile, struct command *command, const char *path,
                   const char *target, struct error *error);
void depfile_release(struct depfile *depfile);
