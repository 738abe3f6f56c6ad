/* Decides which path nvcc or ptxas is given for its source. A request without a `folder` has fixed
 * names: the tool is told that the source lies in FIXED_FOLDER, and the trace library redirects
 * that folder to the real one. So `__FILE__` really is the fixed name, wherever the source lies. */
#pragma once

#include "client/files/path_map.h"

#define FIXED_FOLDER "/kcache-source"
/* What a manifest calls FIXED_FOLDER. */
#define ROOT_SOURCE ROOT_PREFIX "source>"

/* Returns the source's path as the tool is given it. */
const char *tool_source_path(struct arena *arena, const struct request *request);

/* Fills in the map for a request whose source the user calls `source`. `name` is the tool's
 * argv[0], and `program` is its path, or empty if this machine has no such tool. */
void tool_paths_make(struct arena *arena, const struct request *request, const char *source,
                     const char *name, const char *program, struct path_map *paths);

/* If the program that ran is a toolkit's compiler, adds that toolkit's folder to `toolkits`. */
void toolkit_note(struct arena *arena, struct texts *toolkits, const char *program);

/* Returns true if the path lies among the installed files of one of those toolkits. */
bool toolkits_hold(struct arena *arena, const struct texts *toolkits, const char *path);
