#include "lib/base/arena.h"

#include "lib/base/memory.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23 /* A kernel before Linux 5.14 refuses it, which is harmless. */
#endif

enum {
    FIRST_BLOCK_BYTES = 1000, /* Most arenas need no more. */
    BLOCK_BYTES = 4000,
    POPULATED_BYTES = 64 << 10,
    HUGE_PAGE_BYTES = 2 << 20,
    ALIGNMENT = alignof(max_align_t),
};

struct arena_block {
    struct arena_block *next;
    alignas(ALIGNMENT) uint8_t data[];
};

void arena_release(struct arena *arena)
{
    while (arena->blocks) {
        struct arena_block *block = arena->blocks;
        arena->blocks = block->next;
        free(block);
    }
    *arena = (struct arena){0};
}

static void pages_advise(uint8_t *data, size_t size, size_t page_size, int advice)
{
    size_t skipped = -(uintptr_t)data % page_size;
    madvise(data + skipped, (size - skipped) / page_size * page_size, advice);
}

/* Page faults are most of the time that it takes to fill a large block. */
static void faults_avoid(uint8_t *data, size_t size)
{
    if (size >= (size_t)2 * HUGE_PAGE_BYTES)
        pages_advise(data, size, HUGE_PAGE_BYTES, MADV_HUGEPAGE);
    else if (size >= POPULATED_BYTES)
        pages_advise(data, size, (size_t)getpagesize(), MADV_POPULATE_WRITE);
}

static void *block_new(struct arena *arena, size_t size)
{
    struct arena_block *block = memory_resize(NULL, sizeof *block + size);
    if (!block) {
        arena->failed = true;
        return NULL;
    }
    faults_avoid(block->data, size);
    block->next = arena->blocks;
    arena->blocks = block;
    return block->data;
}

void *arena_reserve(struct arena *arena, size_t size)
{
    if (size > SIZE_MAX / 2) {
        arena->failed = true;
        return NULL;
    }
    size = size ? (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT : ALIGNMENT;
    if (size > arena->left) {
        if (size > BLOCK_BYTES / 2)
            return block_new(arena, size);
        size_t bytes = arena->next || size > FIRST_BLOCK_BYTES ? BLOCK_BYTES : FIRST_BLOCK_BYTES;
        uint8_t *data = block_new(arena, bytes);
        if (!data)
            return NULL;
        arena->next = data;
        arena->left = bytes;
    }
    void *result = arena->next;
    arena->next += size;
    arena->left -= size;
    return result;
}

void *arena_new(struct arena *arena, size_t count, size_t size)
{
    size_t total;
    if (__builtin_mul_overflow(count, size, &total))
        total = SIZE_MAX;
    void *result = arena_reserve(arena, total);
    return result ? memset(result, 0, total) : NULL;
}

struct bytes arena_copy(struct arena *arena, struct bytes bytes)
{
    uint8_t *copy = bytes.size ? arena_reserve(arena, bytes.size + 1) : NULL;
    if (!copy)
        return bytes_of("", 0);
    memcpy(copy, bytes.data, bytes.size);
    copy[bytes.size] = '\0';
    return bytes_of(copy, bytes.size);
}

const char *arena_text(struct arena *arena, const char *text)
{
    return (const char *)arena_copy(arena, bytes_of_text(text)).data;
}

const char *arena_format(struct arena *arena, const char *format, ...)
{
    char on_stack[256];
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(on_stack, sizeof on_stack, format, arguments) + 1;
    va_end(arguments);

    char *text = size ? arena_reserve(arena, size) : NULL;
    if (!text)
        return "";
    if (size <= sizeof on_stack)
        return memcpy(text, on_stack, size);
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

bool list_grow(struct arena *arena, void *list, size_t item_size)
{
    struct any_list view;
    memcpy(&view, list, sizeof view);
    if (view.count < view.capacity)
        return true;

    view.capacity = view.count ? view.count * 2 : 4;
    uint8_t *items = arena_reserve(arena, view.capacity * item_size);
    if (!items)
        return false;
    if (view.count)
        memcpy(items, view.items, view.count * item_size);
    view.items = items;
    memcpy(list, &view, sizeof view);
    return true;
}

static int text_compare(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

const char *texts_sort_unique(struct texts *texts)
{
    const char *repeated = NULL;
    size_t kept = texts->count > 0;
    if (kept)
        qsort(texts->items, texts->count, sizeof *texts->items, text_compare);
    for (size_t i = 1; i < texts->count; i++) {
        if (text_equal(texts->items[i], texts->items[kept - 1]))
            repeated = texts->items[i];
        else
            texts->items[kept++] = texts->items[i];
    }
    texts->count = kept;
    return repeated;
}
