#include "daemon/state/memory_cache.h"

#include "lib/base/linked_list.h"
#include "lib/base/memory.h"

#include <stdlib.h>

struct memory_cache_item {
    struct hash identity;
    struct answer answer;
    size_t size;
    uint64_t seeds;
    struct table_link link, by_key;
    struct memory_cache_item *prev, *next;
    uint8_t data[]; /* The answer's stat cache, manifest and artifact. */
};

struct hash query_identity(uid_t owner, const struct query *query)
{
    const uint64_t parts[] = {owner, query->native, query->any_build, query->trust};
    const struct hash hashes[] = {
        hash_of(bytes_of(parts, sizeof parts)),
        query->digest,
        hash_of(bytes_of_text(query->arch)),
        hash_of(bytes_of_text(query->build)),
    };
    return hash_of(bytes_of(hashes, sizeof hashes));
}

static struct memory_cache_item *item_find(struct memory_cache *memory, uid_t owner,
                                           const struct query *query)
{
    struct hash identity = query_identity(owner, query);
    struct memory_cache_item *item = table_find(&memory->by_query, KEY_OF(identity));
    return item;
}

static void item_free(struct memory_cache *memory, struct memory_cache_item *item)
{
    table_remove(&memory->by_key, &item->by_key);
    table_remove(&memory->by_query, &item->link);
    LINKED_REMOVE(memory->by_age, item);
    memory->bytes -= item->size;
    free(item);
}

static uint64_t seeds_hash(const struct scope *scope)
{
    uint64_t hash = 0;
    LIST_EACH (seed, &scope->seeds)
        hash = hash * 31 + hash_short_of(bytes_of_text(*seed));
    return hash;
}

const struct answer *memory_cache_find(struct memory_cache *memory, const struct scope *scope,
                                       const struct query *query)
{
    struct memory_cache_item *item = item_find(memory, scope->owner, query);
    if (!item || (item->answer.outcome == OUTCOME_SEED && item->seeds != seeds_hash(scope)))
        return NULL;
    LINKED_REMOVE(memory->by_age, item);
    LINKED_APPEND(memory->by_age, item);
    return &item->answer;
}

static struct bytes part_copy(uint8_t **place, struct bytes part)
{
    if (part.size)
        memcpy(*place, part.data, part.size);
    *place += part.size;
    return bytes_of(*place - part.size, part.size);
}

static void items_evict(struct memory_cache *memory, size_t size)
{
    while (memory->by_age && memory->bytes + size > memory->max_bytes)
        item_free(memory, memory->by_age);
}

static struct memory_cache_item *item_new(struct hash identity, uint64_t seeds,
                                          const struct answer *answer, struct bytes stat_cache)
{
    size_t size = sizeof(struct memory_cache_item) + stat_cache.size + answer->manifest.size +
                  answer->artifact.size;
    struct memory_cache_item *item = memory_resize(NULL, size);
    *item = (struct memory_cache_item){.identity = identity, .seeds = seeds, .size = size};
    item->answer =
        (struct answer){.outcome = answer->outcome == OUTCOME_SEED ? OUTCOME_SEED : OUTCOME_HIT,
                        .key = answer->key,
                        .foreign = answer->foreign};
    uint8_t *place = item->data;
    item->answer.stat_cache = part_copy(&place, stat_cache);
    item->answer.manifest = part_copy(&place, answer->manifest);
    item->answer.artifact = part_copy(&place, answer->artifact);
    return item;
}

static void item_add(struct memory_cache *memory, struct memory_cache_item *item)
{
    items_evict(memory, item->size);
    table_add(&memory->by_query, &item->link, KEY_OF(item->identity), item);
    table_add(&memory->by_key, &item->by_key, KEY_OF(item->answer.key), item);
    LINKED_APPEND(memory->by_age, item);
    memory->bytes += item->size;
}

void memory_cache_put(struct memory_cache *memory, const struct scope *scope,
                      const struct query *query, const struct answer *answer)
{
    struct memory_cache_item *item = item_find(memory, scope->owner, query);
    if (item)
        item_free(memory, item);
    if (answer->manifest.size + answer->artifact.size <= memory->max_bytes / 4)
        item_add(memory, item_new(query_identity(scope->owner, query), seeds_hash(scope), answer,
                                  answer->stat_cache));
}

void memory_cache_set_stat_cache(struct memory_cache *memory, uid_t owner,
                                 const struct stat_cache *stat_cache)
{
    struct memory_cache_item *item = item_find(memory, owner, &stat_cache->query);
    if (!item || !hash_equal(item->answer.key, stat_cache->key) ||
        stat_cache->stat_cache.size > 2 * item->answer.manifest.size)
        return;
    struct memory_cache_item *fresh =
        item_new(item->identity, item->seeds, &item->answer, stat_cache->stat_cache);
    item_free(memory, item);
    item_add(memory, fresh);
}

static struct memory_cache_item *item_of_key(struct memory_cache *memory, const struct hash *key)
{
    struct memory_cache_item *item = table_find(&memory->by_key, KEY_OF(*key));
    return item;
}

void memory_cache_forget(struct memory_cache *memory, const struct hashes *keys)
{
    for (size_t i = 0; (!keys || keys->count) && i < COUNT_OF(memory->generations); i++)
        memory->generations[i]++;
    while (!keys && memory->by_age)
        item_free(memory, memory->by_age);
    for (size_t i = 0; keys && i < keys->count; i++)
        for (struct memory_cache_item *item; (item = item_of_key(memory, &keys->items[i]));)
            item_free(memory, item);
}

void memory_cache_resize(struct memory_cache *memory, size_t max_bytes)
{
    memory->max_bytes = max_bytes;
    items_evict(memory, 0);
}
