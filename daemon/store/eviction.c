/* Evicts entries to keep a store within its size limit.
 *
 * The limit covers the database, its write-ahead log, the log's index and the published answers.
 * The log gets a share of the limit, and is truncated when it outgrows that share. The database
 * must fit in the rest. Eviction takes the least recently used unlabelled entries of the owner who
 * uses the most space. */
#include "daemon/store/entries.h"
#include "daemon/store/lifecycle.h"
#include "daemon/store/publisher.h"
#include "lib/base/clock.h"
#include "proto/limits.h"

#define LOG_INDEX_BYTES (32 * KIB)
#define LOG_MAX_BYTES (16 * MIB)

/* Eviction frees some extra space, so that it runs rarely. This cap keeps each run fast. */
#define SLACK_MAX_BYTES (16 * MIB)

/* One piece of a gc evicts about this much. SQLite is slow to close a large gap in one commit. */
#define GC_PIECE_BYTES (8 * MIB)
#define GC_PIECE_ENTRIES 256

static uint64_t used_bytes(struct store *store)
{
    uint64_t pages = sql_number(store, QUERY(store, "PRAGMA page_count")) -
                     sql_number(store, QUERY(store, "PRAGMA freelist_count"));
    return pages * sql_number(store, QUERY(store, "PRAGMA page_size"));
}

/* Evicts the owner's least recently used entry that is not kept, if its last use was before `time`.
 * Returns the entry's key, or a zero hash if nothing was evicted. */
static struct hash oldest_evict(struct store *store, uid_t owner, uint64_t time)
{
    sqlite3_stmt *row =
        QUERY(store,
              "SELECT id, key FROM entries WHERE owner = ? AND " IS_UNKEPT " AND used < ?"
              " ORDER BY used LIMIT 1",
              NUMBER(owner), NUMBER(time));
    if (!sql_row(store, row))
        return (struct hash){{0}};
    uint64_t id = column_number(row, 0);
    struct hash key = column_hash(row, 1);
    sql_finish(store, row);
    RUN(store,
        "INSERT INTO counters VALUES (?, 'evictions', 1)"
        " ON CONFLICT (owner, name) DO UPDATE SET value = value + 1",
        NUMBER(owner));
    entry_delete(store, id, "evicted");
    return key;
}

/* Evicts one entry of the largest owner who has unlabelled entries. An owner who uses less than
 * half of an equal share never loses entries to make room for a larger owner's labelled entries. */
static struct hash victim_evict(struct store *store, uint64_t budget)
{
    sqlite3_stmt *row = QUERY(
        store,
        "WITH shares AS (SELECT owner, value FROM counters WHERE name = 'weight' AND value > 0)"
        " SELECT owner FROM shares"
        " WHERE value >= (SELECT min(max(value), ? / count(*) / 2) FROM shares)"
        " AND EXISTS (SELECT 1 FROM entries WHERE entries.owner = shares.owner AND " IS_UNKEPT ")"
        " ORDER BY value DESC LIMIT 1",
        NUMBER(budget));
    if (!sql_row(store, row))
        return (struct hash){{0}};
    uid_t owner = (uid_t)column_number(row, 0);
    sql_finish(store, row);
    return oldest_evict(store, owner, INT64_MAX);
}

/* Estimates the part of the database's `used` bytes that kept entries take. */
static uint64_t kept_bytes(struct store *store, uint64_t used)
{
    struct hash no_source = hash_of(bytes_of("", 0)); /* An index finds added entries by this. */
    return sql_number(
        store, QUERY(store,
                     "WITH kept AS (SELECT entry FROM labels UNION SELECT id FROM entries"
                     " WHERE owner IN (SELECT owner FROM counters) AND source = ?2 AND " IS_ADDED
                     ") SELECT ?1 * ("
                     " (SELECT total(weight) FROM entries WHERE id IN kept) +"
                     " (SELECT total(length(data)) FROM blobs"
                     "  WHERE id IN (SELECT blob FROM uses WHERE entry IN kept)))"
                     " / max(total(value), 1) FROM counters WHERE name = 'weight'",
                     NUMBER(used), HASH(no_source)));
}

/* Returns the part of `room` that the published answers leave to the database. The answers are only
 * copies, so they are deleted if labelled entries would leave the other entries less than them. */
static uint64_t database_budget(struct store *store, uint64_t limit, uint64_t room)
{
    uint64_t share = publisher_share(store, limit);
    uint64_t used = used_bytes(store);
    if (!share || used + share <= room || kept_bytes(store, used) + 2 * share <= room)
        return room - share;
    store_unpublish(store);
    return room;
}

bool store_trim(struct store *store, struct arena *arena, struct hashes *evicted,
                struct error *error)
{
    uint64_t limit = store->limit;
    uint64_t log_share = share_of(limit, 8, LOG_MAX_BYTES);
    uint64_t index_bytes = store_file_bytes(store, "-shm");
    if (index_bytes < LOG_INDEX_BYTES || index_bytes > log_share)
        index_bytes = LOG_INDEX_BYTES;
    uint64_t budget = database_budget(store, limit, limit - log_share - index_bytes);

    *evicted = (struct hashes){0};
    if (used_bytes(store) > budget) {
        uint64_t goal = budget - share_of(budget, 16, SLACK_MAX_BYTES);
        sql_begin_writing(store);
        for (struct hash key;
             used_bytes(store) > goal && !hash_is_zero(key = victim_evict(store, budget));)
            LIST_PUSH(arena, evicted, key);
    }
    store->health.overfull = used_bytes(store) > budget;
    if (!sql_end(store, error))
        return false;

    /* The file itself shrinks only at a checkpoint. */
    if (evicted->count || store_file_bytes(store, "-wal") > log_share)
        sql_checkpoint(store);
    return true;
}

static uint64_t owner_total(struct store *store, uid_t owner, const char *name)
{
    return sql_number(store, QUERY(store, "SELECT value FROM counters WHERE owner = ? AND name = ?",
                                   NUMBER(owner), TEXT(name)));
}

/* Without `whole`, the size is the owner's weight, because the database files also hold other
 * users' data. */
static bool is_too_large(struct store *store, uid_t owner, bool whole, const struct gc_request *gc)
{
    return gc->by_size &&
           (whole ? used_bytes(store) : owner_total(store, owner, "weight")) > gc->max_bytes;
}

/* Returns false if the piece is full, and the owner may have more to evict. */
static bool owner_gc(struct store *store, struct arena *arena, uid_t owner, bool whole,
                     const struct gc_request *gc, struct hashes *evicted, struct report *report)
{
    uint64_t now = clock_date();
    uint64_t time =
        gc->by_age && gc->max_age < now / MILLISECOND ? now - gc->max_age * MILLISECOND : 0;
    uint64_t before = owner_total(store, owner, "bytes");
    uint64_t freed = 0;
    bool is_done = false;
    for (size_t count = 0; !is_done && count < GC_PIECE_ENTRIES && freed < GC_PIECE_BYTES;
         count++) {
        struct hash key =
            oldest_evict(store, owner, is_too_large(store, owner, whole, gc) ? INT64_MAX : time);
        is_done = hash_is_zero(key);
        if (!is_done)
            LIST_PUSH(arena, evicted, key);
        report->entries += !is_done;
        freed = before - owner_total(store, owner, "bytes");
    }
    report->bytes += freed;
    return is_done;
}

static void kept_report(struct store *store, struct arena *arena, uid_t owner,
                        struct report *report)
{
    const char *who = owner == OWNER_SHARED ? "--shared" : arena_format(arena, "uid %u", owner);
    LIST_PUSH(arena, &report->faults,
              {"store", arena_format(arena,
                                     "%s has %ju KiB of added and labelled entries, which only "
                                     "`kcache rm` and `kcache clear --all` remove",
                                     who, (uintmax_t)owner_total(store, owner, "weight") / KIB)});
}

bool store_gc(struct store *store, struct arena *arena, uid_t owner, bool whole,
              const struct gc_request *gc, struct gc_progress *progress, struct hashes *evicted,
              struct report *report, struct error *error)
{
    struct numbers *owners = &progress->owners;
    bool unpublishes = !progress->has_unpublished && whole && gc->by_size &&
                       store_disk_bytes(store) > gc->max_bytes;
    progress->has_unpublished = true;
    evicted->count = 0;
    if (unpublishes) {
        sql_begin_writing(store);
        progress->has_unpublished = !publisher_shrink(store);
        if (!sql_end(store, error))
            return false;
    }
    if (!progress->has_unpublished)
        return true;
    if (unpublishes)
        store_unpublish(store);
    sql_begin_writing(store);
    sqlite3_stmt *row = owners->count ? NULL
                                      : QUERY(store,
                                              "SELECT owner FROM counters WHERE name = 'weight' "
                                              "AND (owner = ? OR ?) ORDER BY value DESC",
                                              NUMBER(owner), NUMBER(whole));
    while (row && sql_row(store, row))
        LIST_PUSH(arena, owners, column_number(row, 0));
    for (; progress->finished < owners->count; progress->finished++) {
        uid_t each = (uid_t)owners->items[progress->finished];
        if (!owner_gc(store, arena, each, whole, gc, evicted, report))
            break;
        if (is_too_large(store, each, whole, gc) && owner_total(store, each, "bytes"))
            kept_report(store, arena, each, report);
    }
    if (!sql_end(store, error))
        return false;
    progress->is_done = progress->finished == owners->count;
    if (progress->is_done)
        sql_checkpoint(store);
    return true;
}
