/* Reads a whole entry, and finds out whether it is trusted. Only code in daemon/store/ uses this
 * header. */
#pragma once

#include "daemon/store/sql.h"

/* As entry_pack, followed by packed_entry_assess, whose result goes to `fault`. If signatures are
 * required, an entry that is not trusted fails with STATUS_UNTRUSTED, unless it is only inspected.
 */
bool entry_pack_assessed(struct store *store, struct arena *arena, uid_t owner,
                         const struct pack *packing, const struct trust *trust,
                         struct packed_entry *packed, const char **fault, struct error *error);

/* Returns true if the store has a copy of the entry that the new one should replace, because only
 * the new one is this machine's own, or is trusted. So that a key can be rotated, the
 * newer of two trusted signers wins too. */
bool entry_is_outranked(struct store *store, uid_t owner, const struct packed_entry *packed,
                        const struct trust *trust);
