/* Repairs a store: removes the entries that were found damaged, and recovers the intact entries
 * from a damaged database that was set aside. */
#include "daemon/store/entries.h"
#include "daemon/store/lifecycle.h"
#include "daemon/store/verify.h"

/* Drops each of the packed entry's labels that the store already has. Such a label was set again
 * after the damage, so it must stay on its current entry. */
static void labels_drop_reassigned(struct store *store, uid_t owner, struct packed_entry *packed,
                                   const char *arch)
{
    size_t kept = 0;
    LIST_EACH (label, &packed->labels)
        if (!sql_number(store,
                        QUERY(store,
                              "SELECT 1 FROM labels WHERE owner = ? AND name = ? AND arch = ?",
                              NUMBER(owner), TEXT(*label), TEXT(arch))))
            packed->labels.items[kept++] = *label;
    packed->labels.count = kept;
}

/* Copies every readable row of a table into a temporary table. The statement `copy` copies the
 * first row after the id that is bound to it. The query `last` gives the id that was copied last.
 */
static void rows_salvage(struct store *damaged_db, const char *copy, const char *last)
{
    struct error ignored;
    for (uint64_t id = 0, lost = 0; damaged_db->database && lost < MAX_LOST_ROWS;) {
        RUN(damaged_db, copy, NUMBER(id));
        uint64_t next = sql_number(damaged_db, QUERY(damaged_db, last));
        bool read = sql_end(damaged_db, &ignored);
        if (read && next <= id)
            return;
        lost = read ? 0 : lost + 1;
        id = read ? next : id + 1;
    }
}

/* Copies the readable rows into temporary tables, which hide the real tables of the same names. The
 * usual queries then find those rows, and need none of the damaged database's indexes. */
static void damaged_db_prepare(struct store *damaged_db)
{
    static const char *const steps[] = {
        "CREATE TEMP TABLE entries AS SELECT * FROM main.entries WHERE 0;"
        "CREATE INDEX temp.by_key ON entries (owner, key); CREATE INDEX temp.by_id ON entries (id);"
        "CREATE TEMP TABLE places (id, owner INTEGER, hash BLOB, UNIQUE (owner, hash, id));"
        "CREATE TEMP VIEW blobs AS SELECT p.owner, p.hash, size, codec, data FROM places p CROSS "
        "JOIN main.blobs USING (id);"
        "CREATE TEMP TABLE labels (entry INTEGER, name, seal, UNIQUE (entry, name));"
        "CREATE TEMP TABLE tags (entry INTEGER, name, UNIQUE (entry, name))",
        "INSERT OR IGNORE INTO temp.labels SELECT entry, name, seal FROM main.labels NOT INDEXED",
        "INSERT OR IGNORE INTO temp.tags SELECT entry, name FROM main.tags",
        ("CREATE TEMP TABLE provenances"
         " (entry INTEGER, label, arrival, signature, UNIQUE (entry, label))"),
        "INSERT OR IGNORE INTO temp.provenances SELECT * FROM main.provenances",
    };
    struct error ignored;
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        sql_script(damaged_db, steps[i]);
        sql_end(damaged_db, &ignored);
    }
    damaged_db->has_provenances = true;
    rows_salvage(damaged_db,
                 "INSERT INTO temp.entries SELECT * FROM main.entries NOT INDEXED WHERE id > "
                 "? ORDER BY id LIMIT 1",
                 "SELECT id FROM temp.entries ORDER BY rowid DESC LIMIT 1");
    rows_salvage(damaged_db,
                 "INSERT INTO places SELECT id, owner, hash FROM main.blobs NOT INDEXED "
                 "WHERE id > ? ORDER BY id LIMIT 1",
                 "SELECT id FROM places ORDER BY rowid DESC LIMIT 1");
}

static bool damaged_db_salvage(struct store *store, struct arena *arena, struct report *report,
                               struct error *error)
{
    size_t count = 0;
    struct store *damaged_db = store_new(
        &(struct store_options){.role = STORE_DAMAGED_DB, .path = store->health.damaged_path});
    struct entry_ref entry;
    bool ok = true;
    bool readable = damaged_db->database;
    damaged_db_prepare(damaged_db);
    for (uint64_t id = 0; ok && entry_next(damaged_db, &id, &entry);) {
        struct arena scratch = {0};
        struct packed_entry packed;
        struct artifact artifact;
        bool added = false;
        if (entry_check(damaged_db, &scratch, id, &entry, &packed, error) &&
            record_decode(&scratch, &artifact_schema, packed.artifact, &artifact, error)) {
            labels_drop_reassigned(store, entry.owner, &packed, artifact.arch);
            ok = entry_put(store, entry.owner, &packed, bytes_of("", 0), &added, error) ||
                 error->status == STATUS_LIMIT;
        }
        count += added;
        arena_release(&scratch);
    }
    store_free(damaged_db);
    LIST_PUSH(arena, &report->faults,
              {"store", readable ? arena_format(arena, "took %zu sound entries back from %s", count,
                                                store->health.damaged_path)
                                 : arena_format(arena, "nothing could be read from %s",
                                                store->health.damaged_path)});
    return ok;
}

bool store_repair_all(struct store *store, struct arena *arena, bool whole,
                      struct verify_result *findings, struct error *error)
{
    if (findings->broken && findings->identity == store->identity) {
        store->damaged = true;
        store_reopen(store);
    }
    LIST_EACH (entry, &findings->damaged_entries)
        if (!findings->broken && !store_repair(store, entry, error))
            return false;

    while (whole && *store->health.damaged_path) {
        if (!damaged_db_salvage(store, arena, &findings->report, error))
            return false;
        damaged_db_retire(store);
    }
    return true;
}
