/* The store keeps cache entries, and the blobs that they are made of, in one SQLite database. A
 * bundle is also a store, in a file that never changes.
 *
 * A struct store is one connection, for one thread. Each function is one transaction, and may wait
 * for the disk. Results are allocated in the caller's arena. All data belongs to an owner, and no
 * function shows one owner's data to another owner. docs/formats.md describes the schema. */
#pragma once

#include "proto/limits.h"
#include "proto/match.h"
#include "proto/published.h"

#include <limits.h>
#include <sys/types.h>

/* The owner of the entries that are served to every user, and of everything in a bundle. No process
 * has this uid. */
#define OWNER_SHARED ((uid_t)-1)

/* Opening a store, and keeping it open (lifecycle.c). */

enum store_role {
    STORE_CACHE,
    STORE_BUNDLE,     /* An existing bundle, opened read-only. */
    STORE_NEW_BUNDLE, /* Appears at its path only after store_finish_bundle. */
    STORE_DAMAGED_DB, /* A damaged database that was set aside (renamed). */
};

struct store_options {
    enum store_role role;
    const char *path; /* NULL keeps the store in memory. */
    uint64_t max_bytes;
    bool has_quotas; /* The store has many users, and none may take the others' share. */
    bool publishes;  /* Clients may read published answers. */
    /* A folder that other hosts share, for copies of this user's kept entries, or NULL. */
    const char *mirror;
    mode_t mode; /* The file permissions of a new bundle. */
};

struct store;

/* Creates the database if necessary, and sets a damaged database aside. If the database cannot be
 * opened, every function fails with the reason, and store_enter tries again. */
struct store *store_new(const struct store_options *options);
bool store_is_open(const struct store *store, struct error *error);

/* Finishes the upgrade of a cache that an earlier release wrote. `seeds` are the daemon's. */
bool store_migrate(struct store *store, const struct texts *seeds, struct error *error);

/* Opens a reader: another connection to the same cache, for reading from another thread. Freeing
 * the first connection also frees its readers. */
struct store *store_reader(struct store *first);
void store_free(struct store *store);

/* Call store_enter before each piece of work, and store_leave after it. If the files were deleted
 * or found damaged, store_enter on the first connection reopens every connection. It then returns
 * true, which means that entries may have left the store. */
bool store_enter(struct store *store);
void store_leave(struct store *store);

/* Returns the microseconds since the current work last made progress, or 0 if the store is idle.
 * Any thread may call this. */
uint64_t store_stalled_microseconds(const struct store *store);

/* Sets the size limit, which the next store_trim enforces, and the part of it that published
 * answers may take. `hot_bytes` limits them too, but there no answer counts for more than 1 MiB. So
 * a few large values fit, and small files do not pile up. Any thread may call this. */
void store_set_limit(struct store *store, uint64_t max_bytes, uint64_t published_bytes,
                     uint64_t hot_bytes);

/* Counts the pieces of work that have added or removed an entry, or moved a label. An answer is
 * still true if this count is as it was before the search began. Any thread may call this. */
uint64_t store_changes(const struct store *store);

bool store_finish_bundle(struct store *store, uint64_t recipe, struct error *error);

struct store_health {
    struct error last_error;     /* Why the last write failed, if it did. */
    char damaged_path[PATH_MAX]; /* The newest damaged database not yet salvaged. */
    bool overfull;               /* Kept entries alone exceed the limit. */
};

const struct store_health *store_health(const struct store *store);

/* Searching a scope (scope.c). A scope is everything that one client can see. The order of lookup
 * is the client's own entries, the shared entries, and then the entries in its seeds. For a label,
 * the seeds that the client named come first. */

struct scope {
    uid_t owner;
    bool sees_shared;
    struct texts seeds;
    /* How many of the first seeds are the client's. The rest are the daemon's. */
    size_t named_seeds;
    struct trust trust;
};

struct entry_ref {
    uid_t owner;
    struct hash key;
};
struct damaged_entries LIST_OF(struct entry_ref);

struct search {
    struct search_criteria wanted;
    struct bytes request; /* The encoded request, if the client has sent it. */

    const struct trust *trust; /* scope_search sets this if signatures are required. */
    const char *untrusted;     /* Why an entry was skipped as untrusted, or NULL. */
    struct answer answer;      /* The likeliest entry, if there is one. */

    bool outdated; /* An entry was skipped for the reason in OUTDATED_TEXT. */
    /* Notes for a miss: the seeds that cannot be read, and the other architectures that have the
     * label. */
    struct pairs warnings;
    struct damaged_entries damaged; /* Damaged entries that were skipped, for store_repair. */
};

bool scope_search(struct store *store, struct arena *arena, const struct scope *scope,
                  struct search *search, struct error *error);

struct neighbour {
    struct hash key, digest, source;
    const char *arch, *build, *toolchain, *origin;
    uint64_t lacks;
    struct request request; /* The request, without its source. */
};

struct similar_entries {
    struct neighbours LIST_OF(struct neighbour) entries;
    const char *removal_reason; /* Why an entry for this exact query was removed, or "". */
};

struct similarity_query {
    const struct query *query;
    const char *name;
    struct hash source;
    size_t limit; /* For each of the digest, the name and the source. */
};

/* Finds the newest entries that share a digest, a name or a source with a request. */
bool scope_neighbours(struct store *store, struct arena *arena, const struct scope *scope,
                      const struct similarity_query *similar, struct similar_entries *found,
                      struct error *error);

bool scope_list(struct store *store, struct arena *arena, const struct scope *scope,
                const struct filter *filter, struct listing *listing, struct error *error);

/* The result has been through packed_entry_assess. If signatures are required, this fails with
 * STATUS_UNTRUSTED unless some place has a trusted copy, or the caller only inspects the entry. */
bool scope_pack(struct store *store, struct arena *arena, const struct scope *scope,
                const struct pack *packing, struct packed_entry *packed, struct error *error);
bool scope_input(struct store *store, struct arena *arena, const struct scope *scope,
                 struct hash hash, struct bytes *content, struct error *error);

/* Adds labels and tags to an entry. A shared entry or a seed's entry is first copied into the
 * owner's own entries. */
bool scope_label(struct store *store, const struct scope *scope, const struct packed_entry *marks,
                 struct error *error);

/* As store_put, with the scope's trust. If signatures are required, it refuses an entry or a label
 * from outside that is not trusted, unless `is_trusted` says that the daemon has just verified it.
 * A trusted entry replaces a copy that is not. */
bool scope_put(struct store *store, const struct scope *scope, struct packed_entry *packed,
               struct bytes stat_cache, bool *added, struct error *error);

/* Returns true if the owner has the entry, in a copy that the scope would serve. */
bool scope_has_entry(struct store *store, const struct scope *scope, struct hash key);

/* Returns true if the scope may serve entries from outside that nothing has verified. */
bool scope_has_unverified(struct store *store, const struct scope *scope);

/* Adding and removing entries (entries.c, eviction.c). */

/* Stores the entry, unless the store has a copy with the same key that is at least as complete.
 * Then points the packed entry's labels at the stored entry. The packed entry is not verified.
 * `stat_cache` may be empty. */
bool store_put(struct store *store, uid_t owner, const struct packed_entry *packed,
               struct bytes stat_cache, bool *added, struct error *error);
bool store_remove(struct store *store, uid_t owner, const struct removal *removal,
                  struct error *error);

/* Publishes the answer under the name in the query. The answer must be true now. */
bool store_publish(struct store *store, uid_t owner, const struct query *query,
                   const struct answer *answer, struct error *error);

/* Gives what a HANDOVER carries (proto/published.h). The caller closes the files, which are -1 if
 * the process has no more descriptors. */
bool store_hand_over(struct store *store, uid_t owner, int files[HANDOVER_FILES],
                     struct error *error);

/* Updates the stat cache of a published answer, for a client that cannot write to the file. */
void store_publish_stat_cache(struct store *store, uid_t owner,
                              const struct stat_cache *stat_cache);

/* Deletes every published answer, and the use log. Call it outside a transaction. */
void store_unpublish(struct store *store);

/* Removes a damaged entry, and every entry that shares a damaged blob with it. */
bool store_repair(struct store *store, const struct entry_ref *entry, struct error *error);

/* Evicts entries until the files on disk are within the limit, and lists the evicted keys. */
bool store_trim(struct store *store, struct arena *arena, struct hashes *evicted,
                struct error *error);

struct gc_progress {
    struct numbers owners;
    size_t finished; /* How many of the owners. */
    bool has_unpublished, is_done;
};

/* Does one short piece of evicting one owner's entries down to a size or an age. If `whole` is set,
 * it evicts every owner's entries. Like store_trim, it keeps added and labelled entries. `progress`
 * and `report` start zeroed. `evicted` gets the keys that this piece evicted. */
bool store_gc(struct store *store, struct arena *arena, uid_t owner, bool whole,
              const struct gc_request *gc, struct gc_progress *progress, struct hashes *evicted,
              struct report *report, struct error *error);

/* Brings the owner's kept entries up to date with what other hosts have put in the mirror
 * (mirror.c). If `label` is not empty, only that label is looked at. */
bool store_mirror_read(struct store *store, uid_t owner, const char *label, struct error *error);

/* What the remote tier keeps in the store, and needs from it (remote_notes.c). */

struct backlog_item {
    uid_t owner;
    struct hash key;
    char arch[LIMIT_ARCH_BYTES + 1];
};
struct backlog LIST_OF(struct backlog_item);

struct backlog_item backlog_item_of(uid_t owner, struct hash key, const char *arch);

/* Adds an upload to the backlog of a remote, or takes it off. It also goes when its entry does. */
bool store_backlog_write(struct store *store, struct hash remote, const struct backlog_item *item,
                         bool is_pending, struct error *error);
bool store_backlog_read(struct store *store, struct arena *arena, struct hash remote, size_t limit,
                        struct backlog *backlog, struct error *error);

/* Returns false if the owner has no such entry. */
bool store_hint(struct store *store, struct arena *arena, uid_t owner, struct hash key,
                struct hint *hint, struct bytes *manifest);

/* Verifying and repairing a store (verify.c, salvage.c). */

struct verify_result {
    struct report report;
    struct damaged_entries damaged_entries;
    bool broken;       /* The database itself is damaged. */
    uint64_t identity; /* Identifies the checked files, which may since have been set aside. */
};

/* Verifies one owner's entries. If `whole` is set, it verifies every owner's entries and the
 * database itself. */
bool store_verify(struct store *store, struct arena *arena, uid_t owner, bool whole,
                  struct verify_result *findings, struct error *error);

/* Verifies the signatures of a bundle's entries and labels. An unsigned one is a fault only if
 * `trust` requires signatures. */
bool store_verify_signatures(struct store *store, struct arena *arena, const struct trust *trust,
                             struct report *report, struct error *error);

/* Removes the damage that store_verify found. If `whole` is set, it also recovers the intact
 * entries from databases that were set aside. Call this only on the first connection. */
bool store_repair_all(struct store *store, struct arena *arena, bool whole,
                      struct verify_result *findings, struct error *error);

/* Statistics (stats.c, counters.c). */

struct entry_use {
    uid_t owner;
    struct hash key;
    int64_t hits;
    uint64_t time;
    struct bytes stat_cache; /* If empty, the stored stat cache is kept. */
};

struct counter_change {
    uid_t owner;
    const char *name;
    int64_t amount;
};

struct stats_update {
    struct entry_uses LIST_OF(struct entry_use) uses;
    struct counter_changes LIST_OF(struct counter_change) changes;
};

bool store_stats_write(struct store *store, const struct stats_update *update, struct error *error);

/* Reads one owner's counters. If `whole` is set, it reads the sums over all owners. */
bool store_counters(struct store *store, struct arena *arena, uid_t owner, bool whole,
                    struct counters *counters, struct error *error);

/* Starts one owner's counts of events again. The counters that describe the store's content stay.
 */
bool store_counters_zero(struct store *store, uid_t owner, struct error *error);
