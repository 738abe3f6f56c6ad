/* Warns the user when the store is too small for the entries that a command put in it. */
#pragma once

#include "cli/command.h"

/* Returns the daemon's count of evictions so far, or 0 if the daemon cannot be asked. */
uint64_t evictions_count(struct command *command);

/* Warns if the labelled entries alone exceed the size limit, or if the count of evictions has risen
 * above `evictions`. Pass UINT64_MAX to check only the labelled entries. */
void store_warnings_print(struct command *command, uint64_t evictions);
