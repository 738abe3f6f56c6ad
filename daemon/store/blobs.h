/* Blobs: bytes kept once for each owner under their hash, which is also their checksum. Both
 * functions work inside the caller's transaction. */
#pragma once

#include "daemon/store/sql.h"

/* Stores the content unless it is there, and records that the entry with this row id needs it. */
void blob_attach(struct store *store, uid_t owner, uint64_t entry, struct hash hash,
                 struct bytes content);

/* False if it is missing or damaged. A NUL follows the content. */
bool blob_read(struct store *store, struct arena *arena, uid_t owner, struct hash hash,
               struct bytes *content);
