/* The answers served most recently, in memory, so that a repeated hit never leaves the loop.
 *
 * Each query keeps its likeliest entry. That is only ever a candidate, which the client checks, so
 * the one thing to get right is forgetting entries that have left the store. Zeroed is empty. */
#pragma once

#include "daemon/store/store.h"

struct hot {
    struct hot_item *by_query, *by_key, *by_age;
    size_t bytes, most_bytes;
    /* Counts the changes to the entries of each digest, by the digest's first byte. What a search
     * of the store found is out of date if this count moved meanwhile. */
    uint64_t generations[256];
};

/* Valid until the next call. NULL if there is none. */
const struct answer *hot_find(struct hot *hot, const struct scope *scope,
                              const struct query *query);

/* An answer from a seed is found again only by those who have the same seeds. */
void hot_put(struct hot *hot, const struct scope *scope, const struct query *query,
             const struct answer *answer);
void hot_set_memo(struct hot *hot, uid_t owner, const struct memo *memo);

/* Entries have left the store: these, or with NULL any. */
void hot_forget(struct hot *hot, const struct hashes *keys);
void hot_resize(struct hot *hot, size_t most_bytes);

static inline uint64_t *hot_generation(struct hot *hot, struct hash digest)
{
    return &hot->generations[digest.bytes[0]];
}

/* One hash for an owner and a query. */
struct hash query_identity(uid_t owner, const struct query *query);
