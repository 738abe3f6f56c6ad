/* Tells the files that a framework makes for one build from the user's own files. */
#pragma once

#include "lib/base/arena.h"

/* Returns true for a folder that lies in a framework's cache folder. */
bool folder_is_in_cache(struct arena *arena, const char *folder);

/* Returns true for a file or a folder that mkstemp or mkdtemp made. */
bool path_is_temporary(struct arena *arena, const char *path);

/* Returns true for any path below $TMPDIR or /tmp. */
bool path_is_in_temporary_folder(struct arena *arena, const char *path);
