/* Adds and removes entries, in the store and in its mirror. */
#include "daemon/store/entries.h"
#include "daemon/store/mirror.h"

bool store_put(struct store *store, uid_t owner, const struct packed_entry *packed,
               struct bytes stat_cache, bool *added, struct error *error)
{
    return entry_put(store, owner, packed, stat_cache, added, error) &&
           mirror_write(store, owner, packed, error);
}

bool store_remove(struct store *store, uid_t owner, const struct removal *removal,
                  struct error *error)
{
    struct removal whole = *removal;
    struct hash last = {{0}};
    if (removal->with_last_entry) {
        sqlite3_stmt *row = QUERY(store,
                                  "SELECT key FROM labels JOIN entries ON id = entry"
                                  " WHERE labels.owner = ? AND labels.name = ? AND labels.arch = ? "
                                  "AND entries.labels = 1",
                                  NUMBER(owner), TEXT(removal->label), TEXT(removal->arch));
        if (sql_row(store, row))
            last = column_hash(row, 0);
        whole.keys = (struct hashes){&last, !hash_is_zero(last), 0};
    }
    return sql_end(store, error) && mirror_remove(store, owner, &whole, error) &&
           entries_remove(store, owner, &whole, error);
}
