/* Decides which real paths a tool's result depends on. An entry is tied to a root if the root's
 * path may have reached the output, or if the tool may have come to the root's files in a way that
 * would not move with the root, such as an #include of an absolute path. */
#pragma once

#include "lib/cuda/tool_call.h"
#include "tools/trace_reader.h"

/* Adds the ties to the manifest, as values. `used` holds the run's dependencies, and the artifact's
 * messages and depfile already have the roots' names. */
void root_ties_add(const struct traced_run *run, const struct tool_call *call,
                   const struct path_map *paths, const struct used_paths *used,
                   const struct artifact *artifact, struct manifest *manifest);

/* Returns true if the preprocessed code of the ended run holds a path in a fixed root. */
bool fixed_name_is_expanded(const struct traced_run *run);
