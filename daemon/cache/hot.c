#include "daemon/cache/hot.h"

#include "proto/bounds.h"
#include "proto/memory.h"

#include <assert.h>
#include <stdlib.h>
#include <uthash.h>
#include <utlist.h>

#define HOT_BYTES (64 * MIB)
#define ITEM_MOST_BYTES (HOT_BYTES / 4)

struct hot_item {
    struct hash identity;
    struct answer answer;
    size_t size;
    UT_hash_handle hh;
    struct hot_item *prev, *next;
    uint8_t data[]; /* The answer's memo, manifest and artifact. */
};

struct hash query_identity(uid_t owner, const struct query *query)
{
    const uint64_t parts[] = {owner, query->native};
    const struct hash hashes[] = {
        hash_of(bytes_of(parts, sizeof parts)),
        query->digest,
        hash_of(bytes_of_text(query->arch)),
        hash_of(bytes_of_text(query->build)),
    };
    return hash_of(bytes_of(hashes, sizeof hashes));
}

static struct hot_item *item_find(struct hot *hot, uid_t owner, const struct query *query)
{
    struct hash identity = query_identity(owner, query);
    struct hot_item *item;
    HASH_FIND(hh, hot->by_query, &identity, sizeof identity, item);
    return item;
}

static void item_free(struct hot *hot, struct hot_item *item)
{
    assert(hot->by_query);
    HASH_DEL(hot->by_query, item);
    DL_DELETE(hot->by_age, item);
    hot->bytes -= item->size;
    free(item);
}

const struct answer *hot_find(struct hot *hot, uid_t owner, const struct query *query)
{
    struct hot_item *item = item_find(hot, owner, query);
    if (!item)
        return NULL;
    DL_DELETE(hot->by_age, item);
    DL_APPEND(hot->by_age, item);
    return &item->answer;
}

static struct bytes part_place(uint8_t **place, struct bytes part)
{
    if (part.size)
        memcpy(*place, part.data, part.size);
    *place += part.size;
    return bytes_of(*place - part.size, part.size);
}

void hot_put(struct hot *hot, uid_t owner, const struct query *query, const struct answer *answer)
{
    struct hot_item *item = item_find(hot, owner, query);
    if (item)
        item_free(hot, item);
    size_t size = sizeof *item + answer->memo.size + answer->manifest.size + answer->artifact.size;
    if (size > ITEM_MOST_BYTES)
        return;
    while (hot->by_age && hot->bytes + size > HOT_BYTES)
        item_free(hot, hot->by_age);

    item = memory_resize(NULL, size);
    *item = (struct hot_item){.identity = query_identity(owner, query), .size = size};
    item->answer = (struct answer){.outcome = OUTCOME_HIT, .key = answer->key};
    uint8_t *place = item->data;
    item->answer.memo = part_place(&place, answer->memo);
    item->answer.manifest = part_place(&place, answer->manifest);
    item->answer.artifact = part_place(&place, answer->artifact);

    HASH_ADD(hh, hot->by_query, identity, sizeof item->identity, item);
    DL_APPEND(hot->by_age, item);
    hot->bytes += size;
}

void hot_set_memo(struct hot *hot, uid_t owner, const struct memo *memo)
{
    struct hot_item *item = item_find(hot, owner, &memo->query);
    if (item && hash_equal(item->answer.key, memo->key) &&
        item->answer.memo.size == memo->memo.size)
        part_place(&(uint8_t *){item->data}, memo->memo);
}

void hot_clear(struct hot *hot)
{
    while (hot->by_age)
        item_free(hot, hot->by_age);
}
