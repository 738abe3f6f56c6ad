/* Identifies a program or a shared library by its content. NVIDIA's tools have no build-id and are
 * tens of megabytes long, so a small file in the cache folder remembers each id by the program's
 * stat hash. Any thread may call this function. */
#pragma once

#include "lib/base/hash.h"
#include "lib/config/settings.h"

struct program_id {
    uint64_t
        stamp; /* The stat hash for which the id holds, or 0 if the file's times prove nothing. */
    struct hash hash;
};

/* Returns the path of the file that remembers ids. */
const char *program_ids_path(struct arena *arena, const struct settings *settings);

/* `memory` is the path of the file that remembers ids, or NULL. That file may be missing or
 * damaged. Returns false if the program cannot be read. */
bool program_id_read(const char *path, const char *memory, struct program_id *id);
