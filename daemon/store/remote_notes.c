/* Keeps the backlog of uploads, and describes entries as a remote knows them. */
#include "daemon/store/blobs.h"
#include "daemon/store/provenance.h"
#include "lib/base/clock.h"

/* An upload that has failed for this long is given up. */
#define BACKLOG_MICROSECONDS (SECOND * 3600 * 24 * 7)

struct backlog_item backlog_item_of(uid_t owner, struct hash key, const char *arch)
{
    struct backlog_item item = {owner, key};
    snprintf(item.arch, sizeof item.arch, "%s", arch);
    return item;
}

bool store_backlog_write(struct store *store, struct hash remote, const struct backlog_item *item,
                         bool is_pending, struct error *error)
{
#define ENTRY_OF_ITEM "FROM entries WHERE owner = ?3 AND key = ?4"
    sql_begin_writing(store);
    if (is_pending)
        RUN(store, "INSERT OR REPLACE INTO uploads SELECT id, ?1, ?2, ?5 " ENTRY_OF_ITEM,
            HASH(remote), TEXT(item->arch), NUMBER(item->owner), HASH(item->key),
            NUMBER(clock_date()));
    else
        RUN(store,
            "DELETE FROM uploads WHERE remote = ?1 AND arch = ?2 AND entry = (SELECT "
            "id " ENTRY_OF_ITEM ")",
            HASH(remote), TEXT(item->arch), NUMBER(item->owner), HASH(item->key));
    return sql_end(store, error);
}

bool store_backlog_read(struct store *store, struct arena *arena, struct hash remote, size_t limit,
                        struct backlog *backlog, struct error *error)
{
    sqlite3_stmt *row =
        QUERY(store,
              "SELECT owner, key, uploads.arch FROM uploads CROSS JOIN entries ON id = entry"
              " WHERE remote = ? AND since > ? LIMIT ?",
              HASH(remote), NUMBER(clock_date() - BACKLOG_MICROSECONDS), NUMBER(limit));
    while (sql_row(store, row))
        LIST_PUSH(arena, backlog,
                  backlog_item_of((uid_t)column_number(row, 0), column_hash(row, 1),
                                  column_text(arena, row, 2)));
    return sql_end(store, error);
}

bool store_hint(struct store *store, struct arena *arena, uid_t owner, struct hash key,
                struct hint *hint, struct bytes *manifest)
{
    sql_begin_reading(store);
    sqlite3_stmt *row =
        QUERY(store, "SELECT id, digest, bytes, manifest FROM entries WHERE owner = ? AND key = ?",
              NUMBER(owner), HASH(key));
    bool found =
        sql_row(store, row) && blob_read(store, arena, owner, column_hash(row, 3), manifest);
    if (found) {
        struct provenance provenance = provenance_read(store, arena, column_number(row, 0), "");
        *hint = (struct hint){column_hash(row, 1), key, signature_signer(provenance.signature),
                              column_number(row, 2), provenance.arrival == ARRIVAL_OWN};
    }
    struct error ignored;
    return sql_end(store, &ignored) && found;
}
