/* Says where a tool is, and makes the path map for nvcc as the compiler of an artifact. */
#pragma once

#include "client/files/tool_roots.h"

/* Says in the map which tool runs. `name` is the path by which it is started, and `program` is the
 * path of its executable, or empty if this machine has no such tool. */
void tool_identify(struct arena *arena, struct path_map *paths, const char *name,
                   const char *program);

/* Fills in the map for a JOB_NVCC whose source the user calls `source`. A request without a
 * `folder` gets a fixed name for the source's folder. */
void nvcc_paths_make(struct arena *arena, const struct request *request, const char *source,
                     const char *program, struct path_map *paths);

/* If the program that ran is a toolkit's compiler, adds that toolkit's folder to `toolkits`. */
void toolkit_note(struct arena *arena, struct texts *toolkits, const char *program);

/* Returns true if the path lies among the installed files of one of those toolkits. */
bool toolkits_hold(struct arena *arena, const struct texts *toolkits, const char *path);
