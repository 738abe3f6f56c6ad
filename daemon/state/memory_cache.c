#include "daemon/state/memory_cache.h"

#include "lib/base/memory.h"

#include <assert.h>
#include <stdlib.h>
#include <uthash.h>
#include <utlist.h>

struct hot_item {
    struct hash identity;
    struct answer answer;
    size_t size;
    uint64_t seeds;
    UT_hash_handle hh, by_key;
    struct hot_item *prev, *next;
    uint8_t data[]; /* The answer's memo, manifest and artifact. */
};

struct hash query_identity(uid_t owner, const struct query *query)
{
    const uint64_t parts[] = {owner, query->native, query->any_build};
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
    assert(hot->by_query && hot->by_key);
    HASH_DELETE(by_key, hot->by_key, item);
    HASH_DEL(hot->by_query, item);
    DL_DELETE(hot->by_age, item);
    hot->bytes -= item->size;
    free(item);
}

static uint64_t seeds_hash(const struct scope *scope)
{
    uint64_t hash = 0;
    LIST_EACH (seed, &scope->seeds)
        hash = hash * 31 + hash_short_of(bytes_of_text(*seed));
    return hash;
}

const struct answer *hot_find(struct hot *hot, const struct scope *scope, const struct query *query)
{
    struct hot_item *item = item_find(hot, scope->owner, query);
    if (!item || (item->answer.outcome == OUTCOME_SEED && item->seeds != seeds_hash(scope)))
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

static void room_make(struct hot *hot, size_t size)
{
    while (hot->by_age && hot->bytes + size > hot->most_bytes)
        item_free(hot, hot->by_age);
}

static struct hot_item *item_new(struct hash identity, uint64_t seeds, const struct answer *answer,
                                 struct bytes memo)
{
    size_t size =
        sizeof(struct hot_item) + memo.size + answer->manifest.size + answer->artifact.size;
    struct hot_item *item = memory_resize(NULL, size);
    *item = (struct hot_item){.identity = identity, .seeds = seeds, .size = size};
    item->answer =
        (struct answer){.outcome = answer->outcome == OUTCOME_SEED ? OUTCOME_SEED : OUTCOME_HIT,
                        .key = answer->key,
                        .foreign = answer->foreign};
    uint8_t *place = item->data;
    item->answer.memo = part_place(&place, memo);
    item->answer.manifest = part_place(&place, answer->manifest);
    item->answer.artifact = part_place(&place, answer->artifact);
    return item;
}

static void item_add(struct hot *hot, struct hot_item *item)
{
    room_make(hot, item->size);
    HASH_ADD(hh, hot->by_query, identity, sizeof item->identity, item);
    HASH_ADD(by_key, hot->by_key, answer.key, sizeof item->answer.key, item);
    DL_APPEND(hot->by_age, item);
    hot->bytes += item->size;
}

void hot_put(struct hot *hot, const struct scope *scope, const struct query *query,
             const struct answer *answer)
{
    struct hot_item *item = item_find(hot, scope->owner, query);
    if (item)
        item_free(hot, item);
    if (answer->manifest.size + answer->artifact.size <= hot->most_bytes / 4)
        item_add(hot, item_new(query_identity(scope->owner, query), seeds_hash(scope), answer,
                               answer->memo));
}

void hot_set_memo(struct hot *hot, uid_t owner, const struct memo *memo)
{
    struct hot_item *item = item_find(hot, owner, &memo->query);
    if (!item || !hash_equal(item->answer.key, memo->key) ||
        memo->memo.size > 2 * item->answer.manifest.size)
        return;
    struct hot_item *fresh = item_new(item->identity, item->seeds, &item->answer, memo->memo);
    item_free(hot, item);
    item_add(hot, fresh);
}

static struct hot_item *item_of_key(struct hot *hot, const struct hash *key)
{
    struct hot_item *item;
    HASH_FIND(by_key, hot->by_key, key, sizeof *key, item);
    return item;
}

void hot_forget(struct hot *hot, const struct hashes *keys)
{
    for (size_t i = 0; (!keys || keys->count) && i < COUNT_OF(hot->generations); i++)
        hot->generations[i]++;
    while (!keys && hot->by_age)
        item_free(hot, hot->by_age);
    for (size_t i = 0; keys && i < keys->count; i++)
        for (struct hot_item *item; (item = item_of_key(hot, &keys->items[i]));)
            item_free(hot, item);
}

void hot_resize(struct hot *hot, size_t most_bytes)
{
    hot->most_bytes = most_bytes;
    room_make(hot, 0);
}
