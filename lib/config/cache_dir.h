/* Chooses the folder that holds a user's store. */
#pragma once

#include "lib/base/arena.h"

struct cache_dir {
    const char *folder;
    /* The intended folder if it is on a network file system, where other hosts may use it too.
     * Otherwise empty. */
    const char *shared;
    const char *note; /* Why `folder` is not the intended folder, or empty. */
};

/* `named` is the configured folder, or empty for the default. A folder on a network file system is
 * replaced by a folder on a local disk, because SQLite's WAL is unsafe over a network. A default
 * folder that is not writable is replaced in the same way. */
struct cache_dir cache_dir_choose(struct arena *arena, const char *named);
