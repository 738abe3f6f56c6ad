/* Opening the database, and its schema. */
#include "daemon/store/sql.h"
#include "proto/memory.h"

#include <stdlib.h>

#define APPLICATION_ID 0x6b636163 /* "kcac" */
#define SCHEMA_VERSION 1
#define BUSY_MILLISECONDS 5000

#define QUOTE(x) #x
#define QUOTED(x) QUOTE(x)

/* Blobs are found by hash and shared between an owner's entries. `uses` says who needs which, and
 * triggers free a blob with its last use and keep the totals, so that no total needs a scan. */
static const char tables[] =
    "CREATE TABLE blobs ("
    "  id INTEGER PRIMARY KEY, owner INTEGER NOT NULL, hash BLOB NOT NULL,"
    "  size INTEGER NOT NULL, codec INTEGER NOT NULL, data BLOB NOT NULL,"
    "  UNIQUE (owner, hash));"
    "CREATE TABLE entries ("
    "  id INTEGER PRIMARY KEY, owner INTEGER NOT NULL, key BLOB NOT NULL, digest BLOB NOT NULL,"
    "  arch TEXT NOT NULL, next_arch INTEGER NOT NULL, build TEXT NOT NULL,"
    "  toolchain TEXT NOT NULL, name TEXT NOT NULL, origin TEXT NOT NULL,"
    "  source BLOB NOT NULL, request BLOB NOT NULL, manifest BLOB NOT NULL, artifact BLOB NOT NULL,"
    "  bytes INTEGER NOT NULL, compile_time INTEGER NOT NULL, hits INTEGER NOT NULL DEFAULT 0,"
    "  created INTEGER NOT NULL, used INTEGER NOT NULL,"
    "  UNIQUE (owner, key));"
    "CREATE INDEX entries_by_digest ON entries (owner, digest);"
    "CREATE INDEX entries_by_name ON entries (owner, name);"
    "CREATE INDEX entries_by_source ON entries (owner, source);"
    "CREATE INDEX entries_by_use ON entries (used);"
    "CREATE TABLE uses ("
    "  entry INTEGER NOT NULL REFERENCES entries ON DELETE CASCADE, blob INTEGER NOT NULL,"
    "  PRIMARY KEY (entry, blob)) WITHOUT ROWID;"
    "CREATE INDEX uses_by_blob ON uses (blob);"
    "CREATE TABLE memos ("
    "  entry INTEGER PRIMARY KEY REFERENCES entries ON DELETE CASCADE, memo BLOB NOT NULL);"
    "CREATE TABLE labels ("
    "  owner INTEGER NOT NULL, name TEXT NOT NULL, arch TEXT NOT NULL,"
    "  entry INTEGER NOT NULL REFERENCES entries ON DELETE CASCADE,"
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

#define COUNT(owner, name, amount)                                                                 \
    " INSERT INTO counters VALUES (" owner ", '" name "', " amount ")"                             \
    " ON CONFLICT (owner, name) DO UPDATE SET value = value + excluded.value; "

/* clang-format off */
static const char triggers[] =
    "CREATE TRIGGER use_ends AFTER DELETE ON uses"
    "  WHEN NOT EXISTS (SELECT 1 FROM uses WHERE blob = old.blob)"
    "  BEGIN DELETE FROM blobs WHERE id = old.blob; END;"
    "CREATE TRIGGER blob_comes AFTER INSERT ON blobs"
    "  BEGIN" COUNT("new.owner", "bytes", "length(new.data)") "END;"
    "CREATE TRIGGER blob_goes AFTER DELETE ON blobs"
    "  BEGIN" COUNT("old.owner", "bytes", "-length(old.data)") "END;"
    "CREATE TRIGGER entry_comes AFTER INSERT ON entries"
    "  BEGIN" COUNT("new.owner", "entries", "1") "END;"
    "CREATE TRIGGER entry_goes AFTER DELETE ON entries"
    "  BEGIN" COUNT("old.owner", "entries", "-1") "END;"
    "PRAGMA application_id = " QUOTED(APPLICATION_ID) ";"
    "PRAGMA user_version = " QUOTED(SCHEMA_VERSION) ";";
/* clang-format on */

static void schema_create(struct store *store)
{
    /* Every commit moves pages into the gaps and cuts the file, so eviction frees real space. */
    sql_script(store, "PRAGMA auto_vacuum = FULL");
    sql_begin_writing(store);
    sql_script(store, tables);
    sql_script(store, triggers);
    RUN(store, "COMMIT");
}

static bool schema_ready(struct store *store, struct error *error)
{
    uint64_t application = sql_number(store, QUERY(store, "PRAGMA application_id"));
    uint64_t version = sql_number(store, QUERY(store, "PRAGMA user_version"));
    bool empty = !sql_number(store, QUERY(store, "SELECT count(*) FROM sqlite_master"));
    if (!sql_end(store, error))
        return false;
    if (!empty && application != APPLICATION_ID)
        return FAIL(error, STATUS_IO, "it is not a kcache store");
    if (!empty && version != SCHEMA_VERSION)
        return FAIL(error, STATUS_IO, "it has format %d, from a newer kcache", (int)version);

    /* With NORMAL, a commit survives the daemon's death but perhaps not a power cut. */
    sql_script(store, "PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON;"
                      "PRAGMA temp_store = MEMORY; PRAGMA secure_delete = OFF");
    if (empty)
        schema_create(store);
    sql_script(store, "PRAGMA journal_mode = WAL");
    return sql_end(store, error);
}

struct store *store_open(const char *path, uint64_t max_bytes, struct error *error)
{
    struct store *store = memory_new(sizeof *store);
    store->max_bytes = max_bytes;
    store->compressor = ZSTD_createCCtx();
    store->decompressor = ZSTD_createDCtx();

    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
    int result = sqlite3_open_v2(path ? path : ":memory:", &store->database, flags, NULL);
    if (result != SQLITE_OK)
        error_set(error, STATUS_IO, "%s", sqlite3_errstr(result));
    else if (!store->compressor || !store->decompressor)
        error_set(error, STATUS_MEMORY, "out of memory");
    else if (sqlite3_busy_timeout(store->database, BUSY_MILLISECONDS) == SQLITE_OK &&
             schema_ready(store, error))
        return store;

    error_set(error, error->status, "cannot open %s: %s", path ? path : "a store", error->text);
    store_close(store);
    return NULL;
}

void store_close(struct store *store)
{
    sql_release(store);
    sqlite3_close(store->database);
    ZSTD_freeCCtx(store->compressor);
    ZSTD_freeDCtx(store->decompressor);
    free(store);
}
