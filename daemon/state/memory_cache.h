/* The answers served most recently, in memory, so that a repeated hit never leaves the loop.
 *
 * Each query keeps its likeliest entry. That is only ever a candidate, which the client checks, so
 * the one thing to get right is forgetting entries that have left the store. Zeroed is empty. */
#pragma once

#include "daemon/store/store.h"

struct hot {
    struct hot_item *by_query, *by_key, *by_age;
    size_t bytes, most_bytes;
};

/* Valid until the next call. NULL if there is none. */
const struct answer *hot_find(struct hot *hot, const struct scope *scope,
                              const struct query *query);

/* An answer from a seed is found again only by those who have the same seeds. */
void hot_put(struct hot *hot, const struct scope *scope, const struct query *query,
             const struct answer *answer);
void hot_set_memo(struct hot *hot, uid_t owner, const struct memo *memo);

/* These entries, or with NULL all. */
void hot_forget(struct hot *hot, const struct hashes *keys);
void hot_resize(struct hot *hot, size_t most_bytes);

/* One hash for an owner and a query. */
struct hash query_identity(uid_t owner, const struct query *query);
