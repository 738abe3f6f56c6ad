/* Where a user's store goes. */
#pragma once

#include "lib/base/arena.h"

struct cache_dir {
    const char *folder;
    const char *shared; /* If not empty, the folder that was meant, which other hosts may use. */
    const char *note;   /* If not empty, why it is not the folder that was meant. */
};

/* `named` may be empty. SQLite's WAL is unsafe on a network file system, so a folder on one, like a
 * default that cannot be written to, gives way to one on a local disk. */
struct cache_dir cache_dir_choose(struct arena *arena, const char *named);
