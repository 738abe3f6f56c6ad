/* The limit covers the database, its write-ahead log and the log's index. The log gets a share,
 * and is cut when it outgrows that. The database is kept within the rest by evicting the least
 * recently used entries. */
#include "daemon/store/eviction.h"

#include "daemon/store/entries.h"
#include "proto/bounds.h"

#include <sys/stat.h>

#define LOG_INDEX_BYTES (32 * KIB)
#define LOG_MOST_BYTES (16 * MIB)

/* Eviction goes this far past the limit, so that it is rare, but never so far that it is slow. */
#define SLACK_MOST_BYTES (16 * MIB)

static uint64_t share_of(uint64_t whole, uint64_t parts, uint64_t most)
{
    return whole / parts < most ? whole / parts : most;
}

static uint64_t file_bytes(struct store *store, const char *suffix)
{
    const char *database = sqlite3_db_filename(store->database, "main");
    if (text_is_empty(database))
        return 0;
    struct arena arena = {0};
    struct stat status;
    bool exists = stat(arena_format(&arena, "%s%s", database, suffix), &status) == 0;
    arena_release(&arena);
    return exists ? (uint64_t)status.st_size : 0;
}

uint64_t store_disk_bytes(struct store *store)
{
    return file_bytes(store, "") + file_bytes(store, "-wal") + file_bytes(store, "-shm");
}

static uint64_t used_bytes(struct store *store)
{
    uint64_t pages = sql_number(store, QUERY(store, "PRAGMA page_count")) -
                     sql_number(store, QUERY(store, "PRAGMA freelist_count"));
    return pages * sql_number(store, QUERY(store, "PRAGMA page_size"));
}

static bool oldest_evict(struct store *store)
{
    uint64_t id = sql_number(store, QUERY(store, "SELECT id FROM entries ORDER BY used LIMIT 1"));
    if (!id)
        return false;
    RUN(store,
        "INSERT INTO counters SELECT owner, 'evictions', 1 FROM entries WHERE id = ?"
        " ON CONFLICT (owner, name) DO UPDATE SET value = value + 1",
        NUMBER(id));
    entry_delete(store, id, "evicted");
    return true;
}

bool store_trim(struct store *store, bool *evicted, struct error *error)
{
    uint64_t log_share = share_of(store->max_bytes, 8, LOG_MOST_BYTES);
    uint64_t index_bytes = file_bytes(store, "-shm");
    if (index_bytes < LOG_INDEX_BYTES || index_bytes > log_share)
        index_bytes = LOG_INDEX_BYTES;
    uint64_t budget = store->max_bytes - log_share - index_bytes;

    *evicted = false;
    if (used_bytes(store) > budget) {
        uint64_t goal = budget - share_of(budget, 16, SLACK_MOST_BYTES);
        sql_begin_writing(store);
        while (used_bytes(store) > goal && oldest_evict(store))
            *evicted = true;
    }
    if (!sql_end(store, error))
        return false;

    /* The file itself shrinks only at a checkpoint. One that a reader holds up can wait. */
    if (*evicted || file_bytes(store, "-wal") > log_share)
        sqlite3_wal_checkpoint_v2(store->database, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
    return true;
}
