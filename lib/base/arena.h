/* An arena is an allocator that owns everything allocated from it, and frees it all at once. A
 * zeroed arena is empty. Only one thread at a time may use an arena.
 *
 * A failed allocation sets `failed`, which stays set. A function that returns text then returns "",
 * and a list is left unchanged. So a caller may make many calls and check `failed` once at the
 * end. */
#pragma once

#include "lib/base/text.h"

struct arena {
    struct arena_block *blocks;
    uint8_t *next;
    size_t left;
    bool failed;
};

void arena_release(struct arena *arena);

/* These functions return memory that is aligned for any type, or NULL on failure. */
void *arena_new(struct arena *arena, size_t count, size_t size); /* The memory is zeroed. */
void *arena_reserve(struct arena *arena, size_t size);           /* The memory is not zeroed. */

/* Returns a copy of the bytes. A NUL follows the copy, and is not counted in its size. */
struct bytes arena_copy(struct arena *arena, struct bytes bytes);
const char *arena_text(struct arena *arena, const char *text);
const char *arena_format(struct arena *arena, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Declares a growable array that lives in an arena: `struct texts LIST_OF(const char *);`. A zeroed
 * list is empty. */
#define LIST_OF(type)                                                                              \
    {                                                                                              \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

#define LIST_PUSH(arena, list, ...)                                                                \
    do {                                                                                           \
        __typeof__(*(list)->items) pushed_ = __VA_ARGS__;                                          \
        if (list_grow(arena, list, sizeof(__typeof__(pushed_))))                                   \
            (list)->items[(list)->count++] = pushed_;                                              \
    } while (0)

#define LIST_EACH(item, list)                                                                      \
    for (__typeof__(*(list)->items) *item = (list)->items;                                         \
         (list)->count && item < (list)->items + (list)->count; item++)

struct any_list LIST_OF(uint8_t);
struct texts LIST_OF(const char *);

struct pair {
    const char *name;
    const char *value;
};

struct pairs LIST_OF(struct pair);

struct numbers LIST_OF(uint64_t);

static inline bool texts_contain(const struct texts *texts, const char *text)
{
    LIST_EACH (each, texts)
        if (text_equal(*each, text))
            return true;
    return false;
}

/* Sorts the texts in byte order and removes duplicates. Returns a text that was duplicated, or NULL
 * if there were no duplicates. */
const char *texts_sort_unique(struct texts *texts);

/* Makes room for one more item in any LIST_OF. */
bool list_grow(struct arena *arena, void *list, size_t item_size);
