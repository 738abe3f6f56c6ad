#include "daemon/store/labels.h"

#include "daemon/store/publisher.h"

uint64_t label_checksum(const char *label, struct hash key)
{
    const struct hash parts[] = {hash_of(bytes_of_text(label)), key};
    return hash_short_of(bytes_of(parts, sizeof parts));
}

void quota_check(struct store *store, uid_t owner)
{
    if (store->options.has_quotas && store->health.overfull && owner != OWNER_SHARED &&
        sql_number(store, QUERY(store,
                                "SELECT value > ?2 / (SELECT count(*) FROM counters WHERE name = "
                                "'weight' AND value > 0)"
                                " / 2 FROM counters WHERE owner = ?1 AND name = 'weight'",
                                NUMBER(owner), NUMBER(store->limit))))
        error_set(
            &store->error, STATUS_LIMIT,
            "your added and labelled entries take more than your share of the store: remove some");
}

static bool has_leftovers(struct store *store)
{
    return store->options.role != STORE_BUNDLE &&
           sql_number(store, QUERY(store, "SELECT 1 FROM sqlite_master WHERE name = 'leftovers'"));
}

bool label_is_leftover(struct store *store, uid_t owner, const char *label, const char *arch)
{
    return has_leftovers(store) &&
           sql_number(store,
                      QUERY(store,
                            "SELECT 1 FROM leftovers WHERE owner = ? AND name = ? AND arch = ?",
                            NUMBER(owner), TEXT(label), TEXT(arch)));
}

bool label_is_held(struct store *store, uid_t owner, const char *label, struct hash key)
{
    struct arena arena = {0};
    sqlite3_stmt *row =
        QUERY(store, "SELECT arch FROM labels WHERE owner = ? AND name = ? AND seal = ?",
              NUMBER(owner), TEXT(label), NUMBER(label_checksum(label, key)));
    const char *arch = sql_row(store, row) ? column_text(&arena, row, 0) : NULL;
    bool held = arch && !label_is_leftover(store, owner, label, arch);
    if (arch)
        sql_finish(store, row);
    arena_release(&arena);
    return held;
}

static void leftover_set(struct store *store, uint64_t id, const char *label, bool leftover)
{
    if (leftover) {
        sql_script(store, "CREATE TABLE IF NOT EXISTS leftovers ("
                          "  owner INTEGER NOT NULL, name TEXT NOT NULL, arch TEXT NOT NULL,"
                          "  PRIMARY KEY (owner, name, arch),"
                          "  FOREIGN KEY (owner, name, arch) REFERENCES labels ON DELETE CASCADE"
                          ") WITHOUT ROWID");
        RUN(store,
            "INSERT OR IGNORE INTO leftovers SELECT owner, ?, arch FROM entries WHERE id = ?",
            TEXT(label), NUMBER(id));
    } else if (has_leftovers(store)) {
        RUN(store,
            "DELETE FROM leftovers"
            " WHERE (owner, name, arch) = (SELECT owner, ?, arch FROM entries WHERE id = ?)",
            TEXT(label), NUMBER(id));
    }
}

void label_delete(struct store *store, uid_t owner, const char *label, const char *arch)
{
    store->must_sync = true;
    unpublish_label(store, label);
    RUN(store, "DELETE FROM labels WHERE owner = ? AND name = ? AND arch = ?", NUMBER(owner),
        TEXT(label), TEXT(arch));
}

void labels_and_tags_write(struct store *store, uid_t owner, uint64_t id,
                           const struct packed_entry *marks)
{
    LIST_EACH (label, &marks->labels) {
        uint64_t checksum = label_checksum(*label, marks->key);
        bool leftover =
            store->options.role == STORE_CACHE && texts_contain(&marks->leftovers, *label);
        if (!leftover && label_is_held(store, owner, *label, marks->key))
            continue;
        store->must_sync = true;
        unpublish_label(store, *label);
        RUN(store,
            "DELETE FROM labels WHERE owner = ?1 AND name = ?2 AND (entry != ?3 OR seal != ?4)"
            " AND arch = (SELECT arch FROM entries WHERE id = ?3)",
            NUMBER(owner), TEXT(*label), NUMBER(id), NUMBER(checksum));
        if (sql_changes(store, QUERY(store,
                                     "INSERT OR IGNORE INTO labels SELECT owner, ?, arch, id, ?"
                                     " FROM entries WHERE id = ?",
                                     TEXT(*label), NUMBER(checksum), NUMBER(id))))
            quota_check(store, owner);
        leftover_set(store, id, *label, leftover);
    }
    LIST_EACH (tag, &marks->tags)
        if (sql_changes(store, QUERY(store, "INSERT OR IGNORE INTO tags VALUES (?, ?)", NUMBER(id),
                                     TEXT(*tag))))
            quota_check(store, owner);
}
