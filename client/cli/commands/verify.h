/* Checking a bundle, for the commands that read one. */
#pragma once

#include "client/cli/command.h"

/* Opens it and checks all of it. NULL if it cannot be read at all. */
struct connection *bundle_audit(struct command *command, const char *path, struct report *report,
                                struct error *error);
