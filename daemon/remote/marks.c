#include "daemon/remote/marks.h"

#include "lib/base/reader.h"

#include <stdlib.h>

#define CONTENT_BITS 24
#define CONTENT_MASK (((uint64_t)1 << CONTENT_BITS) - 1)

/* The kinds of dependency that have a content. Each hashes it in its own way. */
static const enum path_kind marked_kinds[] = {PATH_FILE, PATH_SYSTEM_FILE, PATH_PROGRAM,
                                              PATH_VALUE};

static bool is_marked(uint64_t kind)
{
    for (size_t i = 0; i < COUNT_OF(marked_kinds); i++)
        if (marked_kinds[i] == kind)
            return true;
    return false;
}

static uint64_t path_mark(const char *path, uint64_t kind)
{
    return (hash_short_of(bytes_of_text(path)) + kind) << CONTENT_BITS;
}

static uint64_t mark_of(const struct dependency *dependency)
{
    return path_mark(dependency->path, dependency->kind) |
           (hash_short_of(bytes_of(&dependency->content, sizeof dependency->content)) &
            CONTENT_MASK);
}

struct bytes marks_make(struct arena *arena, const struct manifest *manifest)
{
    struct buffer marks = {0};
    LIST_EACH (dependency, &manifest->dependencies) {
        uint8_t mark[sizeof(uint64_t)];
        number_put(mark, mark_of(dependency), sizeof mark);
        buffer_append(&marks, mark, is_marked(dependency->kind) ? sizeof mark : 0);
    }
    return buffer_finish(&marks, arena);
}

static int mark_compare(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static int path_compare(const void *left, const void *right)
{
    return mark_compare(&(uint64_t){*(const uint64_t *)left >> CONTENT_BITS},
                        &(uint64_t){*(const uint64_t *)right >> CONTENT_BITS});
}

static bool list_has(const struct numbers *list, uint64_t mark,
                     int (*compare)(const void *, const void *))
{
    return list->count && bsearch(&mark, list->items, list->count, sizeof mark, compare);
}

struct known_files known_files_make(struct arena *arena, const struct search_criteria *wanted,
                                    const struct contents *rejected)
{
    struct known_files known = {0};
    LIST_EACH (rejection, wanted->rejections) {
        const struct dependency *seen = &rejection->seen;
        if (!*seen->path || (wanted->query->any_build && text_after(seen->path, ROOT_TOOLKIT)))
            continue;
        if (is_marked(seen->kind))
            LIST_PUSH(arena, &known.seen, mark_of(seen));
        for (size_t i = 0; seen->kind == PATH_ABSENT && i < COUNT_OF(marked_kinds); i++)
            LIST_PUSH(arena, &known.absent, path_mark(seen->path, marked_kinds[i]));
    }
    LIST_EACH (marks, rejected)
        for (struct reader reader = reader_of(*marks); reader_has_more(&reader);)
            LIST_PUSH(arena, &known.likely, reader_number(&reader, sizeof(uint64_t)));

    struct numbers *const lists[] = {&known.seen, &known.absent, &known.likely};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        if (lists[i]->count)
            qsort(lists[i]->items, lists[i]->count, sizeof(uint64_t), mark_compare);
    return known;
}

size_t marks_distance(struct bytes marks, const struct known_files *known)
{
    size_t distance = 0;
    for (struct reader reader = reader_of(marks); reader_has_more(&reader);) {
        uint64_t mark = reader_number(&reader, sizeof mark);
        if (list_has(&known->seen, mark, mark_compare))
            continue;
        if (list_has(&known->seen, mark, path_compare) ||
            list_has(&known->absent, mark, path_compare))
            return SIZE_MAX;
        distance += known->likely.count && !list_has(&known->likely, mark, mark_compare);
    }
    return distance;
}
