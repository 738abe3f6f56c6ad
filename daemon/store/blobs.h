/* Stores and reads blobs, the compressed byte strings that entries are made of. A blob is kept once
 * for each owner, under the hash of its content. The hash is also the blob's checksum. Both
 * functions work inside the caller's transaction. */
#pragma once

#include "daemon/store/sql.h"

/* Stores the content, unless the owner already has that blob. Records that the entry with the row
 * id `entry` uses the blob. */
void blob_attach(struct store *store, uid_t owner, uint64_t entry, struct hash hash,
                 struct bytes content);

/* Returns false if the blob is missing or damaged. A NUL follows the content. */
bool blob_read(struct store *store, struct arena *arena, uid_t owner, struct hash hash,
               struct bytes *content);
