/* Writes a depfile: a rule for make or ninja that lists the files that an output was built from. A
 * zeroed struct depfile is empty. */
#pragma once

#include "cli/command.h"
#include "client/request/request.h"

#include <jansson.h>

struct depfile {
    json_t *paths;   /* A JSON object that serves as a set of paths. */
    bool incomplete; /* Some inputs are not known, so the output must be built every time. */
};

void depfile_add(struct depfile *depfile, const char *path);
/* Adds the finished request's source, options files and headers, even if it did not compile. Its
 * spec must have `keeps_manifest`. */
void depfile_add_inputs(struct depfile *depfile, const struct pending_request *pending);

bool depfile_write(struct depfile *depfile, struct command *command, const char *path,
                   const char *target, struct error *error);
void depfile_release(struct depfile *depfile);
