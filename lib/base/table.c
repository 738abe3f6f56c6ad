#include "lib/base/table.h"

#include "lib/base/hash.h"
#include "lib/base/memory.h"

#include <stdlib.h>

#define MIN_BUCKETS 32

static struct table_link **bucket_of(const struct table *table, uint64_t hash)
{
    return &table->buckets[hash & (table->bucket_count - 1)];
}

static void link_insert(struct table *table, struct table_link *link)
{
    struct table_link **bucket = bucket_of(table, link->hash);
    link->next = *bucket;
    *bucket = link;
}

static bool table_grow(struct table *table)
{
    size_t count = table->bucket_count ? 2 * table->bucket_count : MIN_BUCKETS;
    struct table larger = {memory_new(count * sizeof(struct table_link *)), count, table->count};
    if (!larger.buckets)
        return false;
    for (size_t i = 0; i < table->bucket_count; i++)
        for (struct table_link *link = table->buckets[i], *next; link; link = next) {
            next = link->next;
            link_insert(&larger, link);
        }
    free(table->buckets);
    *table = larger;
    return true;
}

void *table_find(const struct table *table, struct bytes key)
{
    if (!table->count)
        return NULL;
    uint64_t hash = hash_short_of(key);
    for (struct table_link *link = *bucket_of(table, hash); link; link = link->next)
        if (link->hash == hash && bytes_equal(link->key, key))
            return link->item;
    return NULL;
}

bool table_add(struct table *table, struct table_link *link, struct bytes key, void *item)
{
    if (table->count == table->bucket_count && !table_grow(table))
        return false;
    *link = (struct table_link){NULL, item, key, hash_short_of(key)};
    link_insert(table, link);
    table->count++;
    return true;
}

void table_remove(struct table *table, struct table_link *link)
{
    struct table_link **place = bucket_of(table, link->hash);
    while (*place != link)
        place = &(*place)->next;
    *place = link->next;
    if (!--table->count)
        table_clear(table);
}

void table_clear(struct table *table)
{
    free(table->buckets);
    *table = (struct table){0};
}
