#include "daemon/store/labels.h"

#include "daemon/store/provenance.h"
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

bool label_is_held(struct store *store, uid_t owner, const char *label, struct hash key)
{
    return sql_number(store,
                      QUERY(store, "SELECT 1 FROM labels WHERE owner = ? AND name = ? AND seal = ?",
                            NUMBER(owner), TEXT(label), NUMBER(label_checksum(label, key))));
}

void label_delete(struct store *store, uid_t owner, const char *label, const char *arch)
{
    store->must_sync = true;
    unpublish_label(store, label);
    RUN(store, "DELETE FROM labels WHERE owner = ? AND name = ? AND arch = ?", NUMBER(owner),
        TEXT(label), TEXT(arch));
}

/* A label that the user has set stays the user's. Otherwise the newer signature counts. */
static bool label_provenance_improves(struct store *store, uint64_t id,
                                      const struct provenance *now)
{
    struct arena arena = {0};
    struct provenance before = provenance_read(store, &arena, id, now->label);
    bool improves = before.arrival != ARRIVAL_OWN &&
                    (now->arrival == ARRIVAL_OWN ||
                     (now->signature.size && !bytes_equal(before.signature, now->signature)));
    arena_release(&arena);
    if (improves)
        unpublish_label(store, now->label);
    return improves;
}

void labels_and_tags_write(struct store *store, uid_t owner, uint64_t id,
                           const struct packed_entry *marks)
{
    LIST_EACH (label, &marks->labels) {
        uint64_t checksum = label_checksum(*label, marks->key);
        bool is_held = label_is_held(store, owner, *label, marks->key);
        struct provenance provenance = label_provenance(marks, *label);
        if (!is_held || label_provenance_improves(store, id, &provenance))
            provenance_write(store, id, *label, &provenance);
        if (is_held)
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
    }
    LIST_EACH (tag, &marks->tags)
        if (sql_changes(store, QUERY(store, "INSERT OR IGNORE INTO tags VALUES (?, ?)", NUMBER(id),
                                     TEXT(*tag))))
            quota_check(store, owner);
}
