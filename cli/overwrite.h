/* Decides whether a new bundle may take the place of an existing file. */
#pragma once

#include "cli/command.h"

/* Says which command writes a bundle, so that the same command can write it again. */
struct recipe {
    const char *text;
    bool is_whole; /* The command's own input, a prewarm manifest, says all that the bundle is to
                      hold. */
};

/* Returns the number that a bundle stores for its recipe, which is never 0. */
uint64_t recipe_number(struct recipe recipe);

/* Fails if the bundle at `path` holds something that would be lost if `successor`, the connection
 * to a new bundle, took its place. */
bool overwrite_check(struct command *command, const char *path, struct connection *successor,
                     struct recipe recipe, struct error *error);
