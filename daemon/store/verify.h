/* Walking a store and checking each entry, for verify.c and salvage.c. */
#pragma once

#include "daemon/store/sql.h"

/* How many rows in a row may be unreadable before the rest of a table is given up. */
#define MAX_LOST_ROWS 100000

/* Steps to the entry after the row `id`. Each step is a transaction of its own, so that the walk
 * holds nothing up and can pass over damage. */
bool entry_next(struct store *store, uint64_t *id, struct damaged_entry *entry);

/* Reads the entry into `packed`, and fails unless all of its parts agree. */
bool entry_check(struct store *store, struct arena *arena, uint64_t id,
                 const struct damaged_entry *entry, struct packed_entry *packed,
                 struct error *error);
