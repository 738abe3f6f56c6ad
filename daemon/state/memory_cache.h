/* The answers served most recently, in memory, so that a repeated hit never leaves the loop.
 *
 * Each query keeps its likeliest entry. That is only ever a candidate, which the client checks, so
 * the one thing to get right is forgetting entries that have left the store. Zeroed is empty. */
#pragma once

#include "daemon/store/store.h"

struct memory_cache {
    struct memory_cache_item *by_query, *by_key, *by_age;
    size_t bytes, max_bytes;
    /* Counts the changes to the entries of each digest, by the digest's first byte. What a search
     * of the store found is out of date if this count moved meanwhile. */
    uint64_t generations[256];
};

/* Valid until the next call. NULL if there is none. */
const struct answer *memory_cache_find(struct memory_cache *memory, const struct scope *scope,
                                       const struct query *query);

/* An answer from a seed is found again only by those who have the same seeds. */
void memory_cache_put(struct memory_cache *memory, const struct scope *scope,
                      const struct query *query, const struct answer *answer);
void memory_cache_set_stat_cache(struct memory_cache *memory, uid_t owner,
                                 const struct stat_cache *stat_cache);

/* Entries have left the store: these, or with NULL any. */
void memory_cache_forget(struct memory_cache *memory, const struct hashes *keys);
void memory_cache_resize(struct memory_cache *memory, size_t max_bytes);

static inline uint64_t *memory_cache_generation(struct memory_cache *memory, struct hash digest)
{
    return &memory->generations[digest.bytes[0]];
}

/* One hash for an owner and a query. */
struct hash query_identity(uid_t owner, const struct query *query);
