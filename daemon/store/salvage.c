/* Repairs a store: drops the entries that were found damaged, and takes back what is sound from a
 * database that was set aside. */
#include "daemon/store/database.h"
#include "daemon/store/entries.h"
#include "daemon/store/verify.h"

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
