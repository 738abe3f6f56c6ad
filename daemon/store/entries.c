#include "daemon/store/entries.h"

#include "daemon/store/blobs.h"
#include "proto/clock.h"

/* Tombstones take room too: keep one for this much of the limit, within reason. */
#define BYTES_PER_TOMBSTONE 4096
#define MOST_TOMBSTONES 200000

struct parts {
    struct artifact artifact;
    struct bytes source, request;
};

/* An entry that cannot stay would evict all the others on its way out. */
static void entry_size_check(struct store *store, uint64_t id)
{
    uint64_t bytes = sql_number(
        store,
        QUERY(store, "SELECT sum(length(data)) FROM uses JOIN blobs ON id = blob WHERE entry = ?",
              NUMBER(id)));
    if (bytes > store->max_bytes / 3 * 2)
        error_set(&store->error, STATUS_LIMIT,
                  "with its headers it takes %zu KiB, too much of the store: raise KCACHE_MAX_SIZE",
                  (size_t)bytes / 1024);
}

static void entry_insert(struct store *store, uid_t owner, const char *origin,
                         const struct parts *parts, const struct product *product)
{
    const struct answer *answer = &product->answer;
    const struct artifact *artifact = &parts->artifact;
    const struct bytes blobs[] = {parts->source, parts->request, answer->manifest,
                                  answer->artifact};
    struct hash hashes[COUNT_OF(blobs)];
    for (size_t i = 0; i < COUNT_OF(blobs); i++)
        hashes[i] = hash_of(blobs[i]);

    RUN(store,
        "INSERT INTO entries (owner, key, digest, arch, next_arch, build, toolchain, name, origin,"
        " source, request, manifest, artifact, bytes, compile_time, created, used)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?16, ?16)",
        NUMBER(owner), HASH(answer->key), HASH(artifact->digest), TEXT(artifact->arch),
        NUMBER(artifact->next_arch), TEXT(artifact->build), TEXT(artifact->toolchain),
        TEXT(artifact->name), TEXT(origin), HASH(hashes[0]), HASH(hashes[1]), HASH(hashes[2]),
        HASH(hashes[3]), NUMBER(answer->artifact.size), NUMBER(artifact->compile_microseconds),
        NUMBER(clock_date()));
    uint64_t id = (uint64_t)sqlite3_last_insert_rowid(store->database);

    for (size_t i = 0; i < COUNT_OF(blobs); i++)
        blob_attach(store, owner, id, hashes[i], blobs[i]);
    LIST_EACH (input, &product->inputs)
        blob_attach(store, owner, id, hash_of(*input), *input);
    if (answer->memo.size)
        RUN(store, "INSERT INTO memos VALUES (?, ?)", NUMBER(id), BYTES(answer->memo));
    entry_size_check(store, id);
    RUN(store, "DELETE FROM tombstones WHERE owner = ? AND digest = ? AND arch = ?", NUMBER(owner),
        HASH(artifact->digest), TEXT(artifact->arch));
}

/* The source is kept apart from its request, so that variants of one kernel share it. */
static bool parts_split(struct arena *arena, const struct submission *submission,
                        const struct product *product, struct parts *parts, struct error *error)
{
    struct request request;
    if (!record_decode(arena, &request_schema, submission->request, &request, error) ||
        !record_decode(arena, &artifact_schema, product->answer.artifact, &parts->artifact, error))
        return false;
    parts->source = bytes_of_text(request.source);
    request.source = NULL;
    parts->request = record_encode(arena, &request_schema, &request);
    return true;
}

static uint64_t entry_id(struct store *store, uid_t owner, struct hash key)
{
    return sql_number(store, QUERY(store, "SELECT id FROM entries WHERE owner = ? AND key = ?",
                                   NUMBER(owner), HASH(key)));
}

bool store_insert(struct store *store, uid_t owner, const struct submission *submission,
                  const struct product *product, struct error *error)
{
    struct arena arena = {0};
    struct parts parts;
    bool stored = parts_split(&arena, submission, product, &parts, error);
    if (stored) {
        sql_begin_writing(store);
        if (!entry_id(store, owner, product->answer.key))
            entry_insert(store, owner, submission->origin, &parts, product);
        stored = sql_end(store, error);
    }
    arena_release(&arena);
    return stored;
}

bool store_label(struct store *store, uid_t owner, const struct labelling *labelling,
                 struct error *error)
{
    sql_begin_writing(store);
    uint64_t id = entry_id(store, owner, labelling->key);
    RUN(store,
        "INSERT INTO labels SELECT owner, ?, arch, id FROM entries WHERE id = ?"
        " ON CONFLICT (owner, name, arch) DO UPDATE SET entry = excluded.entry"
        " WHERE entry != excluded.entry",
        TEXT(labelling->label), NUMBER(id));
    return sql_end(store, error) &&
           (id || FAIL(error, STATUS_NOT_CACHED, "the store could not keep the entry"));
}

bool store_tag(struct store *store, uid_t owner, const struct labelling *tagging,
               struct error *error)
{
    RUN(store, "INSERT OR IGNORE INTO tags SELECT id, ? FROM entries WHERE owner = ? AND key = ?",
        TEXT(tagging->label), NUMBER(owner), HASH(tagging->key));
    return sql_end(store, error);
}

void entry_delete(struct store *store, uint64_t id, const char *fate)
{
    uint64_t kept = store->max_bytes / BYTES_PER_TOMBSTONE;
    RUN(store,
        "INSERT OR REPLACE INTO tombstones (owner, digest, arch, fate)"
        " SELECT owner, digest, arch, ? FROM entries WHERE id = ?",
        TEXT(fate), NUMBER(id));
    RUN(store, "DELETE FROM tombstones WHERE id <= (SELECT max(id) FROM tombstones) - ?",
        NUMBER(kept < MOST_TOMBSTONES ? kept : MOST_TOMBSTONES));
    RUN(store, "DELETE FROM entries WHERE id = ?", NUMBER(id));
}

/* Takes the ids from the statement first: SQLite makes no promise for a table changed mid-scan. */
static void entries_delete(struct store *store, sqlite3_stmt *ids, const char *fate)
{
    struct arena arena = {0};
    struct numbers list = {0};
    while (sql_row(store, ids))
        LIST_PUSH(&arena, &list, column_number(ids, 0));
    LIST_EACH (id, &list)
        entry_delete(store, *id, fate);
    arena_release(&arena);
}

bool store_remove(struct store *store, uid_t owner, const struct removal *removal,
                  struct error *error)
{
    sql_begin_writing(store);
    if (removal->all)
        entries_delete(store, QUERY(store, "SELECT id FROM entries WHERE owner = ?", NUMBER(owner)),
                       "removed");
    LIST_EACH (key, &removal->keys)
        entry_delete(store, entry_id(store, owner, *key), "removed");
    if (!sql_end(store, error))
        return false;

    /* Whoever removes entries wants to see the space come back. */
    sqlite3_wal_checkpoint_v2(store->database, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
    return true;
}

bool store_repair(struct store *store, uid_t owner, struct hash key, struct error *error)
{
    struct arena arena = {0};
    struct numbers damaged = {0};
    sql_begin_writing(store);
    uint64_t id = entry_id(store, owner, key);
    sqlite3_stmt *row = QUERY(
        store, "SELECT id, hash FROM uses JOIN blobs ON id = blob WHERE entry = ?", NUMBER(id));
    while (sql_row(store, row)) {
        struct bytes content;
        if (!blob_read(store, &arena, owner, column_hash(row, 1), &content))
            LIST_PUSH(&arena, &damaged, column_number(row, 0));
    }
    LIST_EACH (blob, &damaged)
        entries_delete(store, QUERY(store, "SELECT entry FROM uses WHERE blob = ?", NUMBER(*blob)),
                       "damaged");
    entry_delete(store, id, "damaged");
    arena_release(&arena);
    return sql_end(store, error);
}
