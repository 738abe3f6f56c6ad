/* Reads a call of a tool, and decides whether it can be cached here and now. */
#pragma once

#include "client/plan/plan.h"

/* `words` begins with argv[0], and `program` is the executable's path. If the call cannot be
 * cached, `call.bypass` of the result says why. */
struct tool_command tool_command_read(struct arena *arena, enum tool tool, const char *program,
                                      const struct texts *words);

/* Returns the spec of the command's job, which borrows the command. */
struct job_spec tool_command_spec(const struct tool_command *command);
