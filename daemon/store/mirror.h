/* Keeps a copy of each kept entry in the mirror, a folder that several hosts share. A store cannot
 * be on a network file system, so without the mirror, labels and added entries would stay on one
 * host. The mirror has the last word, and docs/formats.md describes its files. It holds only the
 * entries of the daemon's own user. Call these functions outside a transaction. */
#pragma once

#include "daemon/store/store.h"

/* Writes the labels in `marks` to the mirror, and also their entry if that was added. */
bool mirror_write(struct store *store, uid_t owner, const struct packed_entry *marks,
                  struct error *error);

/* Marks as removed all that the removal is about to take from the store. */
bool mirror_remove(struct store *store, uid_t owner, const struct removal *removal,
                   struct error *error);
