/* Keeps the most recently served answers in memory, so that a repeated hit needs no database
 * thread. Use it only on the event loop. A zeroed struct is an empty cache.
 *
 * The cache keeps the likeliest entry for each query. That entry is only a candidate, which the
 * client checks. So all that correctness needs is to forget the entries that have left the
 * store. */
#pragma once

#include "daemon/store/store.h"
#include "lib/base/table.h"

struct memory_cache {
    struct table by_query, by_key;
    struct memory_cache_item *by_age;
    size_t bytes, max_bytes;
    /* Counts the changes to each digest's entries, indexed by the digest's first byte. The result
     * of a search of the store is out of date if this count changed during the search. */
    uint64_t generations[256];
};

/* Returns NULL if the query has no cached answer. The answer is valid until the next call to the
 * memory cache. */
const struct answer *memory_cache_find(struct memory_cache *memory, const struct scope *scope,
                                       const struct query *query);

/* An answer from a seed is found again only by peers that have the same seeds. */
void memory_cache_put(struct memory_cache *memory, const struct scope *scope,
                      const struct query *query, const struct answer *answer);
void memory_cache_set_stat_cache(struct memory_cache *memory, uid_t owner,
                                 const struct stat_cache *stat_cache);

/* Forgets the entries with these keys, which have left the store. NULL forgets every entry. */
void memory_cache_forget(struct memory_cache *memory, const struct hashes *keys);
void memory_cache_resize(struct memory_cache *memory, size_t max_bytes);

static inline uint64_t *memory_cache_generation(struct memory_cache *memory, struct hash digest)
{
    return &memory->generations[digest.bytes[0]];
}

/* Returns a hash that identifies an owner and a query together. */
struct hash query_identity(uid_t owner, const struct query *query);
