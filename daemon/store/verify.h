/* Iterates over the entries of a store, and checks each entry for damage. verify.c and salvage.c
 * share these functions. */
#pragma once

#include "daemon/store/sql.h"

/* After this many consecutive unreadable rows, the rest of a table is skipped. */
#define MAX_LOST_ROWS 100000

/* Advances to the entry after the row `id`. Each step is a separate transaction, so that the
 * iteration blocks no other work and can skip damaged rows. */
bool entry_next(struct store *store, uint64_t *id, struct entry_ref *entry);

/* Reads the entry into `packed`. Fails unless all of the entry's parts are consistent. */
bool entry_check(struct store *store, struct arena *arena, uint64_t id,
                 const struct entry_ref *entry, struct packed_entry *packed, struct error *error);
