/* The store: entries, and the blobs that they are made of, in one SQLite database.
 *
 * A struct store is one connection, for one thread. Each function is one transaction, and may wait
 * for the disk. What it returns lives in the caller's arena. Everything belongs to an owner, and no
 * function shows one owner another's. docs/formats.md describes the schema. */
#pragma once

#include "proto/messages.h"

#include <sys/types.h>

#define STORE_FILE_NAME "store.db"

struct store;

/* Creates the database if need be. With no path, it lives in memory. */
struct store *store_open(const char *path, uint64_t max_bytes, struct error *error);
void store_close(struct store *store);

/* Finding entries (search.c). */

struct search {
    uid_t owner;
    const struct query *query;
    const struct rejections *rejections;
    bool compatible; /* Any code that the GPU can run will do, if none is for it exactly. */

    struct answer answer; /* The likeliest entry, if there is one. For a label, else its reasons. */
    struct hashes damaged; /* Entries that were passed over. Hand these to store_repair. */
};

bool store_search(struct store *store, struct arena *arena, struct search *search,
                  struct error *error);

struct neighbour {
    struct hash key, digest, source;
    const char *arch, *build, *toolchain, *origin;
    struct request request; /* Without its source. */
};

struct neighbourhood {
    struct neighbours LIST_OF(struct neighbour) entries;
    const char *fate; /* What became of an entry for this very query, or "". */
};

/* The newest few entries that share a digest, a name or a source with a request. */
bool store_neighbours(struct store *store, struct arena *arena, uid_t owner,
                      const struct query *query, const char *name, struct hash source,
                      struct neighbourhood *found, struct error *error);

/* Adding and removing them (entries.c, eviction.c). */

bool store_insert(struct store *store, uid_t owner, const struct submission *submission,
                  const struct product *product, struct error *error);
bool store_remove(struct store *store, uid_t owner, const struct removal *removal,
                  struct error *error);

/* Points the label, for the entry's architecture, at the entry. */
bool store_label(struct store *store, uid_t owner, const struct labelling *labelling,
                 struct error *error);

bool store_tag(struct store *store, uid_t owner, const struct labelling *tagging,
               struct error *error);

/* Removes a damaged entry, and every entry that shares a damaged blob with it. */
bool store_repair(struct store *store, uid_t owner, struct hash key, struct error *error);

/* Evicts until the files on disk are within the limit, and says whether any entry went. */
bool store_trim(struct store *store, bool *evicted, struct error *error);

/* Looking at them (catalog.c). */

bool store_list(struct store *store, struct arena *arena, uid_t owner, const struct filter *filter,
                struct listing *listing, struct error *error);
bool store_show(struct store *store, struct arena *arena, uid_t owner, struct hash key,
                struct detail *detail, struct error *error);
bool store_input(struct store *store, struct arena *arena, uid_t owner, struct hash hash,
                 struct bytes *content, struct error *error);

/* Bookkeeping (accounts.c). */

struct entry_use {
    uid_t owner;
    struct hash key;
    int64_t hits;
    uint64_t time;
    struct bytes memo; /* Empty: as it was. */
};

struct counter_change {
    uid_t owner;
    const char *name;
    int64_t amount;
};

struct accounts {
    struct entry_uses LIST_OF(struct entry_use) uses;
    struct counter_changes LIST_OF(struct counter_change) changes;
};

bool store_account(struct store *store, const struct accounts *accounts, struct error *error);
bool store_counters(struct store *store, struct arena *arena, uid_t owner,
                    struct counters *counters, struct error *error);
