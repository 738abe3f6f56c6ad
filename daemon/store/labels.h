/* The labels and tags of entries. Each function works inside the caller's transaction.
 *
 * Which labels are leftovers (see struct packed_entry) is kept in a table of its own, which is made
 * when the first one is written. Release 1 ignores that table, and its rows go with their labels.
 */
#pragma once

#include "daemon/store/sql.h"

/* A checksum of a label's row, as the key is for an entry's row. */
uint64_t label_checksum(const char *label, struct hash key);

/* Gives the labels and tags in `marks` to the entry with this row id. */
void marks_write(struct store *store, uid_t owner, uint64_t id, const struct packed_entry *marks);

bool label_is_leftover(struct store *store, uid_t owner, const char *label, const char *arch);
