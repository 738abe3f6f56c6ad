#include "daemon/store/entries.h"

#include "daemon/store/blobs.h"
#include "daemon/store/labels.h"
#include "daemon/store/provenance.h"
#include "daemon/store/publisher.h"
#include "lib/base/clock.h"

/* A tombstone records why an entry was removed. Tombstones take space too, so the store keeps one
 * for each BYTES_PER_TOMBSTONE of its size limit, up to MAX_TOMBSTONES. */
#define BYTES_PER_TOMBSTONE 4096
#define MAX_TOMBSTONES 200000

/* The approximate sizes of a row in `entries` and of a row in `uses`, including their indexes. */
#define ROW_BYTES 420
#define USE_BYTES 24

/* Refuses an entry that is too large to keep. Eviction would remove all the other entries before it
 * removed this entry. */
static void entry_size_check(struct store *store, uint64_t id)
{
    uint64_t bytes = sql_number(
        store,
        QUERY(store, "SELECT sum(length(data)) FROM uses JOIN blobs ON id = blob WHERE entry = ?",
              NUMBER(id)));
    if (bytes > store->limit / 3 * 2)
        error_set(&store->error, STATUS_LIMIT, "with its headers it takes %zu KiB, too much of %s",
                  (size_t)bytes / 1024,
                  store->file ? "the store: raise KCACHE_MAX_SIZE" : "a private daemon's memory");
}

uint64_t entry_id(struct store *store, uid_t owner, struct hash key)
{
    return sql_number(store, QUERY(store, "SELECT id FROM entries WHERE owner = ? AND key = ?",
                                   NUMBER(owner), HASH(key)));
}

/* Inserts the entry, or replaces the stored copy. A replaced entry keeps its labels and its
 * counts. */
static void entry_write(struct store *store, uid_t owner, const struct packed_entry *packed,
                        const struct artifact *artifact, struct bytes stat_cache)
{
    const struct bytes blobs[] = {packed->request, packed->manifest, packed->artifact};
    struct hash hashes[COUNT_OF(blobs)];
    for (size_t i = 0; i < COUNT_OF(blobs); i++)
        hashes[i] = hash_of(blobs[i]);
    const char *const texts[] = {artifact->name,  artifact->name,      artifact->arch,
                                 artifact->build, artifact->toolchain, packed->origin,
                                 packed->library};
    size_t weight = ROW_BYTES + USE_BYTES * packed->headers.count + stat_cache.size +
                    packed->provenance.signature.size;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        weight += strlen(texts[i]);

    unpublish_digest(store, owner, artifact->digest);
    RUN(store,
        "INSERT INTO entries (owner, key, digest, arch, next_arch, build, toolchain, name,"
        " origin, library, source, request, manifest, artifact, lacks, bytes, compile_time,"
        " created, used, weight)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?18, ?18, ?19)"
        " ON CONFLICT (owner, key) DO UPDATE SET origin = ?9, library = ?10, request = ?12,"
        " source = ?11, manifest = ?13, artifact = ?14, lacks = ?15, bytes = ?16, compile_time = "
        "?17, used = ?18, weight = "
        "max(weight, ?19)",
        NUMBER(owner), HASH(packed->key), HASH(artifact->digest), TEXT(artifact->arch),
        NUMBER(artifact->next_arch), TEXT(artifact->build), TEXT(artifact->toolchain),
        TEXT(artifact->name), TEXT(packed->origin), TEXT(packed->library),
        HASH(packed->source_hash), HASH(hashes[0]), HASH(hashes[1]), HASH(hashes[2]),
        NUMBER(packed->lacks), NUMBER(packed->artifact.size),
        NUMBER(artifact->compile_microseconds), NUMBER(clock_date()), NUMBER(weight));
    uint64_t id =
        sql_number(store, QUERY(store, "SELECT id FROM entries WHERE owner = ? AND key = ?",
                                NUMBER(owner), HASH(packed->key)));

    unpublish_entry(store, id);
    provenance_write(store, id, "", &packed->provenance);
    provenance_note_unverified(store, owner, &packed->provenance);
    RUN(store, "DELETE FROM uses WHERE entry = ?", NUMBER(id));
    for (size_t i = 0; i < COUNT_OF(blobs); i++)
        blob_attach(store, owner, id, hashes[i], blobs[i]);
    if (!(packed->lacks & STRIPPED_SOURCE))
        blob_attach(store, owner, id, packed->source_hash, packed->source);
    LIST_EACH (header, &packed->headers)
        blob_attach(store, owner, id, hash_of(*header), *header);
    if (stat_cache.size)
        RUN(store, "INSERT OR REPLACE INTO memos VALUES (?, ?)", NUMBER(id), BYTES(stat_cache));
    entry_size_check(store, id);
    if (text_equal(artifact->toolchain, ADDED_TOOLCHAIN)) {
        store->must_sync = true;
        quota_check(store, owner);
    }
    RUN(store, "DELETE FROM tombstones WHERE owner = ? AND digest = ? AND arch = ?", NUMBER(owner),
        HASH(artifact->digest), TEXT(artifact->arch));
}

/* Returns true if the entry should be written. Either the store lacks the entry, or the stored copy
 * is less complete, or the stored copy is from an earlier revision whose code may be wrong. */
static bool entry_is_wanted(struct store *store, struct arena *arena, uid_t owner,
                            const struct packed_entry *packed, const struct artifact *artifact)
{
    sqlite3_stmt *row =
        QUERY(store, "SELECT lacks, artifact FROM entries WHERE owner = ? AND key = ?",
              NUMBER(owner), HASH(packed->key));
    if (!sql_row(store, row))
        return true;
    bool stored_has_less = column_number(row, 0) > packed->lacks;
    bool stored_has_more = column_number(row, 0) < packed->lacks;
    struct hash hash = column_hash(row, 1);
    sql_finish(store, row);

    struct bytes encoded;
    struct artifact stored;
    struct error ignored;
    if (!blob_read(store, arena, owner, hash, &encoded) ||
        !record_decode(arena, &artifact_schema, encoded, &stored, &ignored))
        return stored_has_less;
    if (stored.revision < artifact->revision && !stored_has_more)
        return true;
    if (stored.revision > artifact->revision)
        return false;
    bool stored_is_doubtful = artifact_suspect_links(arena, &stored, packed->manifest).count;
    bool new_is_doubtful = artifact_suspect_links(arena, artifact, packed->manifest).count;
    return stored_is_doubtful == new_is_doubtful ? stored_has_less : stored_is_doubtful;
}

bool entry_put(struct store *store, uid_t owner, const struct packed_entry *packed,
               struct bytes stat_cache, bool *added, struct error *error)
{
    struct arena arena = {0};
    struct artifact artifact;
    bool stored = record_decode(&arena, &artifact_schema, packed->artifact, &artifact, error);
    *added = false;
    if (stored) {
        sql_begin_writing(store);
        *added = packed->replaces || entry_is_wanted(store, &arena, owner, packed, &artifact);
        if (*added)
            entry_write(store, owner, packed, &artifact, stat_cache);
        labels_and_tags_write(store, owner, entry_id(store, owner, packed->key), packed);
        stored = sql_end(store, error);
    }
    arena_release(&arena);
    return stored;
}

bool entry_label(struct store *store, uid_t owner, const struct packed_entry *marks,
                 struct error *error)
{
    sql_begin_writing(store);
    uint64_t id = entry_id(store, owner, marks->key);
    if (id)
        labels_and_tags_write(store, owner, id, marks);
    return sql_end(store, error) &&
           (id || FAIL(error, STATUS_NOT_CACHED, "the store could not keep the entry"));
}

bool store_publish(struct store *store, uid_t owner, const struct query *query,
                   const struct answer *answer, struct error *error)
{
    const char *label = query->publish_label;
    bool lacks_label = *label && !label_is_held(store, owner, label, answer->key);
    return sql_end(store, error) &&
           (lacks_label || publisher_add(store, owner, query, answer, error));
}

void entry_delete(struct store *store, uint64_t id, const char *removal_reason)
{
    uint64_t kept = store->limit / BYTES_PER_TOMBSTONE;
    store_allow_for(store, sql_number(store, QUERY(store, "SELECT bytes FROM entries WHERE id = ?",
                                                   NUMBER(id))));
    unpublish_entry(store, id);
    RUN(store,
        "INSERT OR REPLACE INTO tombstones (owner, digest, arch, fate)"
        " SELECT owner, digest, arch, ? FROM entries WHERE id = ?",
        TEXT(removal_reason), NUMBER(id));
    RUN(store, "DELETE FROM tombstones WHERE id <= (SELECT max(id) FROM tombstones) - ?",
        NUMBER(kept < MAX_TOMBSTONES ? kept : MAX_TOMBSTONES));
    RUN(store, "DELETE FROM entries WHERE id = ?", NUMBER(id));
}

/* Collects all the ids before it deletes any entry. SQLite's results are undefined if a table
 * changes during a scan. */
static void entries_delete(struct store *store, sqlite3_stmt *ids, const char *removal_reason)
{
    struct arena arena = {0};
    struct numbers list = {0};
    while (sql_row(store, ids))
        LIST_PUSH(&arena, &list, column_number(ids, 0));
    LIST_EACH (id, &list)
        entry_delete(store, *id, removal_reason);
    arena_release(&arena);
}

bool entries_remove(struct store *store, uid_t owner, const struct removal *removal,
                    struct error *error)
{
    /* A deleted answer could come back from a backup, and serve an entry that the user removed. */
    if (removal->all || removal->all_unkept || removal->keys.count)
        store_unpublish(store);
    sql_begin_writing(store);
    store->must_sync = true;
    if (removal->all || removal->all_unkept)
        entries_delete(store,
                       QUERY(store,
                             "SELECT id FROM entries WHERE owner = ? AND (? OR " IS_UNKEPT ")",
                             NUMBER(owner), NUMBER(removal->all)),
                       "removed");
    LIST_EACH (key, &removal->keys)
        entry_delete(store, entry_id(store, owner, *key), "removed");
    if (removal->all || removal->all_unkept)
        RUN(store,
            "DELETE FROM counters WHERE owner = ?1 AND name = '" UNVERIFIED_COUNTER
            "' AND NOT EXISTS"
            " (SELECT 1 FROM entries LEFT JOIN provenances ON entry = id AND label = ''"
            " WHERE owner = ?1 AND arrival IS NOT ?2)",
            NUMBER(owner), NUMBER(ARRIVAL_OWN));
    if (!text_is_empty(removal->label))
        label_delete(store, owner, removal->label, removal->arch);
    if (!sql_end(store, error))
        return false;

    /* A user who removes entries expects the disk space to be freed at once. */
    sql_checkpoint(store);
    return true;
}

bool store_repair(struct store *store, const struct entry_ref *entry, struct error *error)
{
    uid_t owner = entry->owner;
    struct arena arena = {0};
    struct numbers damaged = {0};
    sql_begin_writing(store);
    uint64_t id = entry_id(store, owner, entry->key);
    sqlite3_stmt *row = QUERY(
        store, "SELECT id, hash FROM uses JOIN blobs ON id = blob WHERE entry = ?", NUMBER(id));
    while (sql_row(store, row)) {
        struct arena scratch = {0};
        struct bytes content;
        if (!blob_read(store, &scratch, owner, column_hash(row, 1), &content))
            LIST_PUSH(&arena, &damaged, column_number(row, 0));
        arena_release(&scratch);
    }
    LIST_EACH (blob, &damaged)
        entries_delete(store, QUERY(store, "SELECT entry FROM uses WHERE blob = ?", NUMBER(*blob)),
                       "damaged");
    entry_delete(store, id, "damaged");
    arena_release(&arena);
    return sql_end(store, error);
}
