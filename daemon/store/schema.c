#include "daemon/store/schema.h"

#define STORE_ID 0x6b636163  /* "kcac" */
#define BUNDLE_ID 0x6b636162 /* "kcab" */
#define SCHEMA_VERSION 2

#define QUOTE(x) #x
#define QUOTED(x) QUOTE(x)

/* Blobs are found by hash, and are shared between an owner's entries. The `uses` table says which
 * entry needs which blob. Triggers delete a blob when its last use is deleted. Triggers also
 * maintain the totals, so that no total needs a scan. */
static const char tables[] =
    "CREATE TABLE blobs ("
    "  id INTEGER PRIMARY KEY, owner INTEGER NOT NULL, hash BLOB NOT NULL,"
    "  size INTEGER NOT NULL, codec INTEGER NOT NULL, data BLOB NOT NULL,"
    "  UNIQUE (owner, hash));"
    "CREATE TABLE entries ("
    "  id INTEGER PRIMARY KEY, owner INTEGER NOT NULL, key BLOB NOT NULL, digest BLOB NOT NULL,"
    "  arch TEXT NOT NULL, next_arch INTEGER NOT NULL, build TEXT NOT NULL,"
    "  toolchain TEXT NOT NULL, name TEXT NOT NULL, origin TEXT NOT NULL,"
    "  library TEXT NOT NULL, lacks INTEGER NOT NULL, labels INTEGER NOT NULL DEFAULT 0,"
    "  weight INTEGER NOT NULL,"
    "  source BLOB NOT NULL, request BLOB NOT NULL, manifest BLOB NOT NULL, artifact BLOB NOT NULL,"
    "  bytes INTEGER NOT NULL, compile_time INTEGER NOT NULL, hits INTEGER NOT NULL DEFAULT 0,"
    "  created INTEGER NOT NULL, used INTEGER NOT NULL,"
    "  UNIQUE (owner, key));"
    "CREATE INDEX entries_by_digest ON entries (owner, digest);"
    "CREATE INDEX entries_by_name ON entries (owner, name);"
    "CREATE INDEX entries_by_source ON entries (owner, source);"
    "CREATE INDEX entries_by_use ON entries (owner, used) WHERE labels = 0;"
    "CREATE TABLE uses ("
    "  entry INTEGER NOT NULL REFERENCES entries ON DELETE CASCADE, blob INTEGER NOT NULL,"
    "  PRIMARY KEY (entry, blob)) WITHOUT ROWID;"
    "CREATE INDEX uses_by_blob ON uses (blob);"
    "CREATE TABLE memos ("
    "  entry INTEGER PRIMARY KEY REFERENCES entries ON DELETE CASCADE, memo BLOB NOT NULL);"
    "CREATE TABLE labels ("
    "  owner INTEGER NOT NULL, name TEXT NOT NULL, arch TEXT NOT NULL,"
    "  entry INTEGER NOT NULL REFERENCES entries ON DELETE CASCADE, seal INTEGER NOT NULL,"
    "  PRIMARY KEY (owner, name, arch)) WITHOUT ROWID;"
    "CREATE INDEX labels_by_entry ON labels (entry);"
    "CREATE TABLE tags ("
    "  entry INTEGER NOT NULL REFERENCES entries ON DELETE CASCADE, name TEXT NOT NULL,"
    "  PRIMARY KEY (entry, name)) WITHOUT ROWID;"
    "CREATE TABLE tombstones ("
    "  id INTEGER PRIMARY KEY, owner INTEGER NOT NULL, digest BLOB NOT NULL, arch TEXT NOT NULL,"
    "  fate TEXT NOT NULL, UNIQUE (owner, digest, arch));"
    "CREATE TABLE counters ("
    "  owner INTEGER NOT NULL, name TEXT NOT NULL, value INTEGER NOT NULL,"
    "  PRIMARY KEY (owner, name)) WITHOUT ROWID;";

/* Format 2 adds these tables. A row of `provenances` is about an entry if its label is empty. */
static const char later_tables[] =
    "CREATE TABLE provenances ("
    "  entry INTEGER NOT NULL REFERENCES entries ON DELETE CASCADE, label TEXT NOT NULL,"
    "  arrival INTEGER NOT NULL, signature BLOB NOT NULL, PRIMARY KEY (entry, label)) WITHOUT "
    "ROWID;"
    "CREATE TABLE uploads ("
    "  entry INTEGER NOT NULL REFERENCES entries ON DELETE CASCADE, remote BLOB NOT NULL,"
    "  arch TEXT NOT NULL, since INTEGER NOT NULL, PRIMARY KEY (entry, remote, arch)) WITHOUT "
    "ROWID;"
    "INSERT OR IGNORE INTO counters"
    "  SELECT DISTINCT owner, '" UNVERIFIED_COUNTER "', 1 FROM entries;";

#define COUNT(owner, name, amount)                                                                 \
    " INSERT INTO counters VALUES (" owner ", '" name "', " amount ")"                             \
    " ON CONFLICT (owner, name) DO UPDATE SET value = value + excluded.value; "

/* An owner's weight is roughly the space that the owner's rows take. An owner's share of the store
 * is measured by weight. */
#define BLOB_WEIGHT(row) "(length(" row ".data) + 80)"
#define NAME_WEIGHT(row) "(2 * length(CAST(" row ".name AS BLOB)) + 60)"

/* clang-format off */
static const char triggers[] =
    "CREATE TRIGGER use_ends AFTER DELETE ON uses"
    "  WHEN NOT EXISTS (SELECT 1 FROM uses WHERE blob = old.blob)"
    "  BEGIN DELETE FROM blobs WHERE id = old.blob; END;"
    "CREATE TRIGGER blob_comes AFTER INSERT ON blobs"
    "  BEGIN" COUNT("new.owner", "bytes", "length(new.data)")
    COUNT("new.owner", "weight", BLOB_WEIGHT("new")) "END;"
    "CREATE TRIGGER blob_goes AFTER DELETE ON blobs"
    "  BEGIN" COUNT("old.owner", "bytes", "-length(old.data)")
    COUNT("old.owner", "weight", "-" BLOB_WEIGHT("old")) "END;"
    "CREATE TRIGGER entry_comes AFTER INSERT ON entries"
    "  BEGIN" COUNT("new.owner", "entries", "1")
    COUNT("new.owner", "weight", "new.weight") "END;"
    "CREATE TRIGGER entry_goes AFTER DELETE ON entries"
    "  BEGIN" COUNT("old.owner", "entries", "-1")
    COUNT("old.owner", "weight", "-old.weight") "END;"
    "CREATE TRIGGER entry_grows AFTER UPDATE OF weight ON entries"
    "  BEGIN" COUNT("new.owner", "weight", "new.weight - old.weight") "END;"
    "CREATE TRIGGER tag_comes AFTER INSERT ON tags"
    "  BEGIN UPDATE entries SET weight = weight + " NAME_WEIGHT("new") " WHERE id = new.entry; END;"
    "CREATE TRIGGER label_comes AFTER INSERT ON labels"
    "  BEGIN UPDATE entries SET labels = labels + 1, weight = weight + " NAME_WEIGHT("new")
    " WHERE id = new.entry; END;"
    "CREATE TRIGGER label_goes AFTER DELETE ON labels"
    "  BEGIN UPDATE entries SET labels = labels - 1, weight = weight - " NAME_WEIGHT("old")
    " WHERE id = old.entry; END;"
    "PRAGMA user_version = " QUOTED(SCHEMA_VERSION) ";";
/* clang-format on */

static void schema_create(struct store *store)
{
    bool is_cache = store->options.role == STORE_CACHE;
    /* Each commit then moves pages into the gaps and truncates the file, so eviction frees real
     * disk space. */
    if (is_cache)
        sql_script(store, "PRAGMA auto_vacuum = FULL");
    sql_begin_writing(store);
    sql_script(store, tables);
    sql_script(store, later_tables);
    sql_script(store, triggers);
    sql_script(store, is_cache ? "PRAGMA application_id = " QUOTED(STORE_ID)
                               : "PRAGMA application_id = " QUOTED(BUNDLE_ID));
    RUN(store, "COMMIT");
}

static bool has_later_tables(struct store *store)
{
    return sql_number(store,
                      QUERY(store, "SELECT 1 FROM sqlite_master WHERE name = 'provenances'"));
}

/* The new number keeps earlier releases out, which would take some entries for damage. */
static void schema_upgrade(struct store *store)
{
    sql_begin_writing(store);
    sql_script(store, later_tables);
    sql_script(store, "PRAGMA user_version = " QUOTED(SCHEMA_VERSION));
    RUN(store, "COMMIT");
}

static bool format_check(struct store *store, bool *empty, struct error *error)
{
    enum store_role role = store->options.role;
    uint64_t application = sql_number(store, QUERY(store, "PRAGMA application_id"));
    uint64_t version = sql_number(store, QUERY(store, "PRAGMA user_version"));
    if (!sql_end(store, error))
        return false;
    bool ours = application == (role == STORE_BUNDLE ? BUNDLE_ID : STORE_ID);
    if (ours && version > SCHEMA_VERSION)
        return FAIL(error, STATUS_IO, "it has format %d, from a newer kcache", (int)version);

    *empty = !sql_number(store, QUERY(store, "SELECT count(*) FROM sqlite_master"));
    if (!sql_end(store, error))
        return false;
    if (*empty ? role == STORE_CACHE || role == STORE_NEW_BUNDLE : ours && version)
        return true;
    store->first->damaged = true;
    return FAIL(error, STATUS_IO, "it is not a kcache %s",
                role == STORE_BUNDLE ? "bundle" : "store");
}

bool schema_ready(struct store *store, struct error *error)
{
    /* A bundle comes from elsewhere, so its schema must not be able to run logic of its own. A
     * salvage needs a temporary view, which this setting forbids too before SQLite 3.35. */
    sqlite3_db_config(store->database, SQLITE_DBCONFIG_ENABLE_VIEW,
                      store->options.role == STORE_DAMAGED_DB, NULL);
    sqlite3_db_config(store->database, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    if (store->options.role == STORE_DAMAGED_DB) { /* writable_schema opens a truncated file. */
        sql_script(
            store,
            "PRAGMA writable_schema = ON; PRAGMA temp_store = MEMORY; SELECT 1 FROM sqlite_master");
        return sql_end(store, error);
    }
    bool empty;
    if (!format_check(store, &empty, error))
        return false;

    /* With NORMAL, a commit survives a crash of the daemon, but perhaps not a power cut.
     * See must_sync. */
    sql_script(store, "PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON;"
                      "PRAGMA temp_store = MEMORY; PRAGMA secure_delete = OFF;"
                      "PRAGMA cell_size_check = ON");
    if (store->options.role == STORE_NEW_BUNDLE)
        sql_script(store, "PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF");
    if (empty)
        schema_create(store);
    if (store->options.role == STORE_CACHE) {
        sql_script(store, "PRAGMA journal_mode = WAL");
        RUN(store, "SELECT 1 FROM counters LIMIT 1"); /* The first read creates the log files. */
        if (!has_later_tables(store))
            schema_upgrade(store);
    }
    store->has_provenances = has_later_tables(store);
    return sql_end(store, error);
}

static size_t definitions_count(const char *script)
{
    size_t count = 0;
    for (; (script = strstr(script, "CREATE ")); script++)
        count++;
    return count;
}

bool schema_is_damaged(struct store *store)
{
    sqlite3_stmt *row = NULL;
    size_t found = 0;
    if (!store->database)
        return false;
    int result = sqlite3_prepare_v2(
        store->database, "SELECT sql || ';' FROM sqlite_master WHERE sql NOTNULL", -1, &row, NULL);
    while (row && (result = sqlite3_step(row)) == SQLITE_ROW) {
        const char *definition = (const char *)sqlite3_column_text(row, 0);
        found += !definition || strstr(tables, definition) || strstr(triggers, definition);
    }
    sqlite3_finalize(row);
    if (result != SQLITE_DONE)
        return result == SQLITE_ERROR;
    return found < definitions_count(tables) + definitions_count(triggers);
}
