#include "lib/base/spelling.h"

#include <ctype.h>

#define MAX_WORD_LENGTH 64
#define MAX_LISTED_WORDS 12

static size_t min_of(size_t a, size_t b)
{
    return a < b ? a : b;
}

size_t spelling_distance(const char *a, const char *b)
{
    size_t row[MAX_WORD_LENGTH + 1];
    size_t width = strnlen(b, MAX_WORD_LENGTH);
    for (size_t j = 0; j <= width; j++)
        row[j] = j;
    for (size_t i = 0; a[i] && i < MAX_WORD_LENGTH; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= width; j++) {
            bool differs = tolower((unsigned char)a[i]) != tolower((unsigned char)b[j - 1]);
            size_t best = min_of(diagonal + differs, min_of(row[j], row[j - 1]) + 1);
            diagonal = row[j];
            row[j] = best;
        }
    }
    return row[width];
}

const char *spelling_suggest(struct arena *arena, const char *typed, const struct texts *words)
{
    const char *nearest = NULL;
    size_t min = strlen(typed) / 3 + 2;
    LIST_EACH (word, words) {
        size_t distance = spelling_distance(typed, *word);
        if (distance < min) {
            min = distance;
            nearest = *word;
        }
    }
    if (nearest)
        return arena_format(arena, "did you mean '%s'?", nearest);

    const char *list = "";
    for (size_t i = 0; i < words->count && i <= MAX_LISTED_WORDS; i++)
        list = arena_format(arena, "%s%s %s", list, i ? "," : "",
                            i < MAX_LISTED_WORDS ? words->items[i] : "...");
    return *list ? arena_format(arena, "expected one of:%s", list) : "there are none";
}
