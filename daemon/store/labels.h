/* Stores the labels and tags of entries. Each function works inside the caller's transaction. */
#pragma once

#include "daemon/store/sql.h"

/* Returns the checksum that detects damage to a label's row. An entry's key does the same for the
 * entry's row. */
uint64_t label_checksum(const char *label, struct hash key);

/* Adds the labels and tags in `marks` to the entry with the row id `id`. */
void labels_and_tags_write(struct store *store, uid_t owner, uint64_t id,
                           const struct packed_entry *marks);

/* Returns true if the owner's entry with this key has the label. */
bool label_is_held(struct store *store, uid_t owner, const char *label, struct hash key);

/* Takes the label off its entry for that architecture, inside the caller's transaction. */
void label_delete(struct store *store, uid_t owner, const char *label, const char *arch);

/* Fails the transaction if the owner may keep no more entries. Kept entries are never evicted, so
 * without a quota, one user's could fill the disk that all users share. */
void quota_check(struct store *store, uid_t owner);
