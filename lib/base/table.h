/* A hash table whose items hold their own links, so that adding an item seldom allocates. A zeroed
 * table is empty, and an empty table holds no memory. Several items may have one key.
 *
 * This and linked_list.h are written here because the build must work from conda-forge's packages
 * alone, and those have no such library for C that can be compiled into libkcache. */
#pragma once

#include "lib/base/text.h"

struct table_link {
    struct table_link *next; /* In the same bucket. */
    void *item;
    struct bytes key;
    uint64_t hash;
};

struct table {
    struct table_link **buckets;
    size_t bucket_count, count;
};

/* The key for a value whose bytes are all significant. */
#define KEY_OF(value) bytes_of(&(value), sizeof(value))

/* Returns an item with this key, or NULL. */
void *table_find(const struct table *table, struct bytes key);

/* `link` and the key's bytes must live until the item is removed. Returns false if memory ran out.
 */
bool table_add(struct table *table, struct table_link *link, struct bytes key, void *item);

void table_remove(struct table *table, struct table_link *link);

/* Forgets all the items, without looking at them. */
void table_clear(struct table *table);
