/* Selects the store's entries by -a, --label, --tag and --all, for the commands that copy them out.
 */
#pragma once

#include "cli/command.h"

struct selected_entry {
    const struct summary *summary;
    struct texts labels; /* Those of its labels that --label matches, or all without that flag. */
};
struct selection LIST_OF(struct selected_entry);

/* Lists the user's own entries, oldest first. Returns the exit status, and prints any error. */
int selection_make(struct command *command, struct selection *selection);
