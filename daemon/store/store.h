/* The store: entries, and the blobs that they are made of, in one SQLite database. A bundle is one
 * too, in a file that never changes.
 *
 * A struct store is one connection, for one thread. Each function is one transaction, and may wait
 * for the disk. What it returns lives in the caller's arena. Everything belongs to an owner, and no
 * function shows one owner another's. docs/formats.md describes the schema. */
#pragma once

#include "proto/match.h"

#include <limits.h>
#include <sys/types.h>

#define STORE_FILE_NAME "store.db"

/* Owns what is served to every user, and all that is in a bundle. No process has this uid. */
#define OWNER_SHARED ((uid_t)-1)

/* Opening it, and keeping it open (file.c). */

enum store_role {
    STORE_CACHE,
    STORE_BUNDLE,     /* Only read. */
    STORE_NEW_BUNDLE, /* Appears at its path when it is sealed, and otherwise not at all. */
    STORE_DAMAGED_DB, /* One that was set aside. */
};

struct store_options {
    enum store_role role;
    const char *path; /* NULL: in memory. */
    uint64_t max_bytes;
    bool has_quotas; /* It has many users, and none may take the others' share. */
    mode_t mode;     /* Of a new bundle. */
};

struct store;

/* Creates the database if need be, and sets a damaged one aside. If it cannot be opened, every
 * function fails with the reason, and store_enter tries again. */
struct store *store_new(const struct store_options *options);
bool store_is_open(const struct store *store, struct error *error);

/* Another connection to the same cache, to read from another thread. It goes with the first. */
struct store *store_reader(struct store *first);
void store_free(struct store *store);

/* Around each piece of work. The first connection reopens them all if the files were deleted or
 * found damaged, and then returns true: entries have left the store. */
bool store_enter(struct store *store);
void store_leave(struct store *store);

/* How long work has shown no sign of life. Any thread may ask. */
uint64_t store_silence(const struct store *store);

/* Has it take up a new limit at its next trim. Any thread may. */
void store_set_limit(struct store *store, uint64_t max_bytes);

bool store_finish_bundle(struct store *store, struct error *error);

struct store_health {
    struct error last_error;  /* Why the last write failed, if it did. */
    char set_aside[PATH_MAX]; /* The newest damaged store that has not been salvaged. */
    bool overfull;            /* Labelled entries alone pass the limit. */
};

const struct store_health *store_health(const struct store *store);

/* All that one client can see, in the order of look-up: its own entries, the shared ones, and then
 * those of its seeds (scope.c). */

struct scope {
    uid_t owner;
    bool sees_shared;
    struct texts seeds;
    size_t named_seeds; /* The first so many are the client's. The rest are the daemon's. */
};

struct damaged_entry {
    uid_t owner;
    struct hash key;
};
struct damaged_entries LIST_OF(struct damaged_entry);

struct search {
    struct search_criteria wanted;

    struct answer answer; /* The likeliest entry, if there is one. */

    bool outdated;                  /* An entry was passed over for the reason in OUTDATED_TEXT. */
    struct pairs warnings;          /* If not: seeds that cannot be read, and where a label is. */
    struct damaged_entries damaged; /* Entries that were passed over. Hand these to store_repair. */
};

bool scope_search(struct store *store, struct arena *arena, const struct scope *scope,
                  struct search *search, struct error *error);

struct neighbour {
    struct hash key, digest, source;
    const char *arch, *build, *toolchain, *origin;
    uint64_t lacks;
    struct request request; /* Without its source. */
};

struct neighbourhood {
    struct neighbours LIST_OF(struct neighbour) entries;
    const char *removal_reason; /* What became of an entry for this very query, or "". */
};

struct similarity_query {
    const struct query *query;
    const char *name;
    struct hash source;
};

/* The newest few entries that share a digest, a name or a source with a request. */
bool scope_neighbours(struct store *store, struct arena *arena, const struct scope *scope,
                      const struct similarity_query *similar, struct neighbourhood *found,
                      struct error *error);

bool scope_list(struct store *store, struct arena *arena, const struct scope *scope,
                const struct filter *filter, struct listing *listing, struct error *error);
bool scope_pack(struct store *store, struct arena *arena, const struct scope *scope,
                const struct pack *packing, struct packed_entry *packed, struct error *error);
bool scope_input(struct store *store, struct arena *arena, const struct scope *scope,
                 struct hash hash, struct bytes *content, struct error *error);

/* Gives an entry labels and tags. One that is not the owner's own is copied in first. */
bool scope_mark(struct store *store, const struct scope *scope, const struct packed_entry *marks,
                struct error *error);

/* Adding and removing entries (entries.c, eviction.c). */

/* Keeps the entry unless one with its key and as much in it is there, and points its labels at it.
 * The parcel is taken on trust. `stat_cache` may be empty. */
bool store_put(struct store *store, uid_t owner, const struct packed_entry *packed,
               struct bytes stat_cache, bool *added, struct error *error);
bool store_remove(struct store *store, uid_t owner, const struct removal *removal,
                  struct error *error);

/* Removes a damaged entry, and every entry that shares a damaged blob with it. */
bool store_repair(struct store *store, const struct damaged_entry *entry, struct error *error);

/* Evicts until the files on disk are within the limit, and lists the entries that went. */
bool store_trim(struct store *store, struct arena *arena, struct hashes *evicted,
                struct error *error);

/* Evicts one owner's entries, or with `whole` everybody's, to a size or an age. Like trimming, it
 * leaves labelled ones. */
bool store_gc(struct store *store, struct arena *arena, uid_t owner, bool whole,
              const struct gc_request *gc, struct report *report, struct error *error);

/* Checking everything (audit.c). */

struct verify_result {
    struct report report;
    struct damaged_entries damaged_entries;
    bool broken;       /* The database itself is damaged. */
    uint64_t identity; /* Of the files that were checked, which may have been set aside since. */
};

/* One owner's entries, or with `whole` everybody's and the database itself. */
bool store_verify(struct store *store, struct arena *arena, uid_t owner, bool whole,
                  struct verify_result *findings, struct error *error);

/* Drops what an audit found. With `whole`, it also takes back what is still sound from a store that
 * was set aside. For the first connection. */
bool store_repair_all(struct store *store, struct arena *arena, bool whole,
                      struct verify_result *findings, struct error *error);

/* Bookkeeping (accounts.c). */

struct entry_use {
    uid_t owner;
    struct hash key;
    int64_t hits;
    uint64_t time;
    struct bytes stat_cache; /* Empty: as it was. */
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

/* One owner's, or with `whole` the sums of everybody's. */
bool store_counters(struct store *store, struct arena *arena, uid_t owner, bool whole,
                    struct counters *counters, struct error *error);
