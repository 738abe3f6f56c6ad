/* Telling whoever has just filled the store that it was too small. */
#pragma once

#include "client/cli/command.h"

/* So far. 0 if the daemon cannot say. */
uint64_t evictions_count(struct command *command);

/* Warns if labelled entries alone pass the limit, or if there have been more evictions since.
 * UINT64_MAX asks only about the first. */
void store_warnings_print(struct command *command, uint64_t evictions);
