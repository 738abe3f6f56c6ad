/* Reads and changes the entries of one owner in one database. Only code in daemon/store/ uses this
 * header. */
#pragma once

#include "daemon/store/sql.h"

/* These are conditions on a row of `entries`. An entry that cannot be made again is kept until the
 * user names it. */
#define IS_ADDED "toolchain = '" ADDED_TOOLCHAIN "'"
#define IS_UNKEPT "labels = 0 AND NOT " IS_ADDED

/* Returns the entry's row, or 0. */
uint64_t entry_id(struct store *store, uid_t owner, struct hash key);

/* These functions are as store_put and store_remove, but leave the mirror alone. */
bool entry_put(struct store *store, uid_t owner, const struct packed_entry *packed,
               struct bytes stat_cache, bool *added, struct error *error);
bool entries_remove(struct store *store, uid_t owner, const struct removal *removal,
                    struct error *error);

/* Deletes an entry, inside the caller's transaction. Every removal goes through this function. A
 * tombstone row keeps the removal reason ("evicted", "removed" or "damaged"), to explain the next
 * miss. */
void entry_delete(struct store *store, uint64_t id, const char *removal_reason);

/* Adds the labels and tags in `marks` to the entry whose key is `marks->key`. Fails with
 * STATUS_NOT_CACHED if there is no such entry. */
bool entry_label(struct store *store, uid_t owner, const struct packed_entry *marks,
                 struct error *error);

/* These functions do the work of scope_search, scope_neighbours and scope_list for one owner in one
 * database. They add to the results that the caller has already collected. */
bool entries_search(struct store *store, struct arena *arena, uid_t owner, struct search *search,
                    struct error *error);
bool entries_find_similar(struct store *store, struct arena *arena, uid_t owner,
                          const struct similarity_query *similar, struct similar_entries *found,
                          struct error *error);
bool entries_list(struct store *store, struct arena *arena, uid_t owner,
                  const struct filter *filter, struct listing *listing, struct error *error);

/* These functions fail with STATUS_NOT_CACHED if the entry or the input does not exist. */
bool entry_pack(struct store *store, struct arena *arena, uid_t owner, const struct pack *packing,
                struct packed_entry *packed, struct error *error);
bool input_read(struct store *store, struct arena *arena, uid_t owner, struct hash hash,
                struct bytes *content, struct error *error);
