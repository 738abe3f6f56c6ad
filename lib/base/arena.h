/* An arena owns everything that one job allocates, and frees it at once. A zeroed arena is empty.
 *
 * Failure is sticky. The functions that return text return "" and a list stays as it was, so a run
 * of them needs one look at `failed`, at its end. One thread at a time. */
#pragma once

#include "lib/base/text.h"

struct arena {
    struct arena_block *blocks;
    uint8_t *next;
    size_t left;
    bool failed;
};

void arena_release(struct arena *arena);

/* Aligned for any type, or NULL. */
void *arena_new(struct arena *arena, size_t count, size_t size); /* Zeroed. */
void *arena_reserve(struct arena *arena, size_t size);           /* Not zeroed. */

/* A copy, followed by a NUL that its size does not count. */
struct bytes arena_copy(struct arena *arena, struct bytes bytes);
const char *arena_text(struct arena *arena, const char *text);
const char *arena_format(struct arena *arena, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Growable arrays in an arena: `struct texts LIST_OF(const char *);`. Zeroed is empty. */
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

/* In the order of their bytes, and each once. Returns one that was there twice, or NULL. */
const char *texts_sort_unique(struct texts *texts);

/* Makes room for one more item in any LIST_OF. */
bool list_grow(struct arena *arena, void *list, size_t item_size);
