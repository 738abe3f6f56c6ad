/* Checking everything, and mending what is found. */
#include "daemon/store/database.h"
#include "daemon/store/entries.h"
#include "daemon/store/schema.h"

/* How many rows in a row may be unreadable before the rest of a table is given up. */
#define MOST_LOST_ROWS 100000

/* One transaction a step, so that the walk holds nothing up, and can pass over damage. */
static bool entry_next(struct store *store, uint64_t *id, struct suspect *entry)
{
    struct error ignored;
    for (unsigned lost = 0; store->database && lost < MOST_LOST_ROWS; lost++, (*id)++) {
        sqlite3_stmt *row =
            QUERY(store, "SELECT id, owner, key FROM entries WHERE id > ? ORDER BY id LIMIT 1",
                  NUMBER(*id));
        bool found = sql_row(store, row) && column_number(row, 0) > *id;
        if (found) {
            *id = column_number(row, 0);
            *entry = (struct suspect){(uid_t)column_number(row, 1), column_hash(row, 2)};
        }
        if (sql_end(store, &ignored))
            return found;
    }
    return false;
}

static bool row_agrees(struct store *store, uint64_t id, const struct artifact *artifact,
                       struct error *error)
{
    bool agrees = sql_number(
        store,
        QUERY(store, "SELECT digest = ? AND arch = ? AND build = ? FROM entries WHERE id = ?",
              HASH(artifact->digest), TEXT(artifact->arch), TEXT(artifact->build), NUMBER(id)));
    return sql_end(store, error) &&
           (agrees || FAIL(error, STATUS_IO, "its row does not match its code"));
}

static bool entry_check(struct store *store, struct arena *arena, uint64_t id,
                        const struct suspect *entry, struct parcel *parcel, struct error *error)
{
    struct unpacked parts;
    return entry_pack(store, arena, entry->owner, &(struct pack){entry->key}, parcel, error) &&
           parcel_unpack(arena, parcel, &parts, error) &&
           row_agrees(store, id, &parts.artifact, error);
}

/* False if the check itself could not be made, as when the disk fails or memory runs out. */
static bool structure_check(struct store *store, struct arena *arena, struct findings *findings,
                            struct error *error)
{
    struct pairs *faults = &findings->report.faults;
    sqlite3_stmt *row = QUERY(store, "PRAGMA integrity_check(10)");
    while (sql_row(store, row))
        if (!bytes_equal(column_bytes(row, 0), bytes_of_text("ok")))
            LIST_PUSH(arena, faults, {"store", column_text(arena, row, 0)});
    if (sql_row(store, QUERY(store, "PRAGMA foreign_key_check")))
        LIST_PUSH(arena, faults, {"store", "a row refers to an entry that is missing"});
    bool checked = sql_end(store, error);
    if (schema_is_damaged(store))
        LIST_PUSH(arena, faults, {"store", "a table, an index or a trigger is missing or altered"});
    else if (!checked && store->failed_harmlessly)
        return false;
    if (!checked)
        LIST_PUSH(arena, faults, {"store", arena_text(arena, error->text)});
    findings->broken = faults->count;
    return true;
}

bool store_audit(struct store *store, struct arena *arena, uid_t owner, bool whole,
                 struct findings *findings, struct error *error)
{
    *findings = (struct findings){.identity = store->identity};
    if (!store_is_open(store, error))
        return false;
    if (whole && !structure_check(store, arena, findings, error))
        return false;
    if (findings->broken) {
        /* SQLite reports a read that failed as it does a broken page. Only damage shows twice. */
        findings->report.faults.count = 0;
        if (!structure_check(store, arena, findings, error))
            return false;
    }

    struct suspect entry;
    for (uint64_t id = 0; entry_next(store, &id, &entry);) {
        struct arena scratch = {0};
        struct parcel parcel;
        if (!whole && entry.owner != owner)
            continue;
        findings->report.entries++;
        store->failed_harmlessly = false;
        bool sound = entry_check(store, &scratch, id, &entry, &parcel, error);
        arena_release(&scratch);
        if (!sound && store->failed_harmlessly && !findings->broken)
            return false;
        /* An entry that is not there has been evicted since the step before. One that is
         * unsupported is a later release's. */
        if (!sound && error->status != STATUS_NOT_CACHED && error->status != STATUS_UNSUPPORTED) {
            LIST_PUSH(arena, &findings->suspects, entry);
            LIST_PUSH(
                arena, &findings->report.faults,
                {arena_text(arena, hash_format(entry.key).text), arena_text(arena, error->text)});
        }
    }
    return true;
}

/* A label that has been set again since stays where it is now. */
static void labels_yield(struct store *store, uid_t owner, struct parcel *parcel, const char *arch)
{
    size_t kept = 0;
    LIST_EACH (label, &parcel->labels)
        if (!sql_number(store,
                        QUERY(store,
                              "SELECT 1 FROM labels WHERE owner = ? AND name = ? AND arch = ?",
                              NUMBER(owner), TEXT(*label), TEXT(arch))))
            parcel->labels.items[kept++] = *label;
    parcel->labels.count = kept;
}

/* `copy` takes the row after ? into a temporary table, and returns its id. */
static void rows_rescue(struct store *wreck, const char *copy)
{
    struct error ignored;
    for (uint64_t id = 0, lost = 0; wreck->database && lost < MOST_LOST_ROWS;) {
        uint64_t next = sql_number(wreck, QUERY(wreck, copy, NUMBER(id)));
        bool read = sql_end(wreck, &ignored);
        if (read && next <= id)
            return;
        lost = read ? 0 : lost + 1;
        id = read ? next : id + 1;
    }
}

/* Temporary tables hide the real ones of the same name, so the usual queries then find whatever
 * rows could be read, and need none of the wreck's indexes. */
static void wreck_prop(struct store *wreck)
{
    static const char *const steps[] = {
        "CREATE TEMP TABLE entries AS SELECT * FROM main.entries WHERE 0;"
        "CREATE INDEX temp.by_key ON entries (owner, key); CREATE INDEX temp.by_id ON entries (id);"
        "CREATE TEMP TABLE places (id, owner INTEGER, hash BLOB, UNIQUE (owner, hash, id));"
        "CREATE TEMP VIEW blobs AS SELECT p.owner, p.hash, size, codec, data FROM places p CROSS "
        "JOIN main.blobs USING (id);"
        "CREATE TEMP TABLE labels (entry INTEGER, name, seal, UNIQUE (entry, name));"
        "CREATE TEMP TABLE leftovers (owner INTEGER, name, arch, UNIQUE (owner, name, arch));"
        "CREATE TEMP TABLE tags (entry INTEGER, name, UNIQUE (entry, name))",
        "INSERT OR IGNORE INTO temp.leftovers SELECT owner, name, arch FROM main.leftovers",
        "INSERT OR IGNORE INTO temp.labels SELECT entry, name, seal FROM main.labels NOT INDEXED",
        "INSERT OR IGNORE INTO temp.tags SELECT entry, name FROM main.tags",
    };
    struct error ignored;
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        sql_script(wreck, steps[i]);
        sql_end(wreck, &ignored);
    }
    rows_rescue(wreck, "INSERT INTO temp.entries SELECT * FROM main.entries NOT INDEXED WHERE id > "
                       "? ORDER BY id LIMIT 1 RETURNING id");
    rows_rescue(wreck, "INSERT INTO places SELECT id, owner, hash FROM main.blobs NOT INDEXED "
                       "WHERE id > ? ORDER BY id LIMIT 1 RETURNING id");
}

static bool wreck_salvage(struct store *store, struct arena *arena, struct report *report,
                          struct error *error)
{
    size_t count = 0;
    struct store *wreck =
        store_new(&(struct store_options){.role = STORE_WRECK, .path = store->health.set_aside});
    struct suspect entry;
    bool going = true;
    bool readable = wreck->database;
    wreck_prop(wreck);
    for (uint64_t id = 0; going && entry_next(wreck, &id, &entry);) {
        struct arena scratch = {0};
        struct parcel parcel;
        struct artifact artifact;
        bool added = false;
        if (entry_check(wreck, &scratch, id, &entry, &parcel, error) &&
            record_decode(&scratch, &artifact_schema, parcel.artifact, &artifact, error)) {
            labels_yield(store, entry.owner, &parcel, artifact.arch);
            going = store_deposit(store, entry.owner, &parcel, bytes_of("", 0), &added, error) ||
                    error->status == STATUS_LIMIT;
        }
        count += added;
        arena_release(&scratch);
    }
    store_free(wreck);
    LIST_PUSH(arena, &report->faults,
              {"store", readable ? arena_format(arena, "took %zu sound entries back from %s", count,
                                                store->health.set_aside)
                                 : arena_format(arena, "nothing could be read from %s",
                                                store->health.set_aside)});
    return going;
}

bool store_mend(struct store *store, struct arena *arena, bool whole, struct findings *findings,
                struct error *error)
{
    if (findings->broken && findings->identity == store->identity) {
        store->damaged = true;
        store_reopen(store);
    }
    LIST_EACH (suspect, &findings->suspects)
        if (!findings->broken && !store_repair(store, suspect, error))
            return false;

    while (whole && *store->health.set_aside) {
        if (!wreck_salvage(store, arena, &findings->report, error))
            return false;
        wreck_retire(store);
    }
    return true;
}
