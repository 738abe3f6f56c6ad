/* Writes statistics to the store in batches. A batch holds hit counts,
 * times of use, stat caches and counters. */
#include "daemon/store/sql.h"
#include "proto/counters.h"

static void counter_add(struct store *store, uid_t owner, const char *name, int64_t amount)
{
    if (amount)
        RUN(store,
            "INSERT INTO counters VALUES (?, ?, ?)"
            " ON CONFLICT (owner, name) DO UPDATE SET value = value + excluded.value",
            NUMBER(owner), TEXT(name), NUMBER(amount));
}

static void use_record(struct store *store, const struct entry_use *use)
{
    sqlite3_stmt *row = QUERY(store,
                              "SELECT id, compile_time, owner FROM entries WHERE owner IN (?, ?) "
                              "AND key = ? ORDER BY owner",
                              NUMBER(use->owner), NUMBER(OWNER_SHARED), HASH(use->key));
    if (!sql_row(store, row))
        return;
    uint64_t id = column_number(row, 0);
    int64_t saved = use->hits * (int64_t)column_number(row, 1);
    bool own = column_number(row, 2) == use->owner;
    sql_finish(store, row);

    RUN(store, "UPDATE entries SET hits = max(0, hits + ?), used = max(used, ?) WHERE id = ?",
        NUMBER(use->hits), NUMBER(use->time), NUMBER(id));
    if (own && use->stat_cache.size)
        RUN(store, "INSERT OR REPLACE INTO memos VALUES (?, ?)", NUMBER(id),
            BYTES(use->stat_cache));
    counter_add(store, use->owner, counter_table[COUNTER_SAVED].name, saved);
}

bool store_stats_write(struct store *store, const struct stats_update *update, struct error *error)
{
    sql_begin_writing(store);
    LIST_EACH (use, &update->uses)
        use_record(store, use);
    LIST_EACH (change, &update->changes)
        counter_add(store, change->owner, change->name, change->amount);
    return sql_end(store, error);
}
