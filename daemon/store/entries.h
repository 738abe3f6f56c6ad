/* One owner's entries in one database, for the rest of the store. */
#pragma once

#include "daemon/store/sql.h"

/* The one way that an entry leaves the store, inside the caller's transaction. A tombstone
 * remembers its fate, "evicted", "removed" or "damaged", to explain the next miss. */
void entry_delete(struct store *store, uint64_t id, const char *removal_reason);

/* Gives the parcel's labels and tags to the entry with its key. STATUS_NOT_CACHED if none. */
bool entry_mark(struct store *store, uid_t owner, const struct packed_entry *marks,
                struct error *error);

/* What the scope_ functions do for each place. These add to what is there already. */
bool entries_search(struct store *store, struct arena *arena, uid_t owner, struct search *search,
                    struct error *error);
bool entries_near(struct store *store, struct arena *arena, uid_t owner,
                  const struct similarity_query *similar, struct neighbourhood *found,
                  struct error *error);
bool entries_list(struct store *store, struct arena *arena, uid_t owner,
                  const struct filter *filter, struct listing *listing, struct error *error);

/* STATUS_NOT_CACHED if there is no such thing. */
bool entry_pack(struct store *store, struct arena *arena, uid_t owner, const struct pack *packing,
                struct packed_entry *packed, struct error *error);
bool input_read(struct store *store, struct arena *arena, uid_t owner, struct hash hash,
                struct bytes *content, struct error *error);
