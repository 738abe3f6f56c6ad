#include "lib/cuda/source_text.h"

#include <ctype.h>

static bool is_word_part(uint8_t c)
{
    return isalnum(c) || c == '_';
}

/* Returns the length of the comment at the start of the text, or 0. */
static size_t comment_length(struct bytes text)
{
    const char *close = bytes_start_with(text, "//")   ? "\n"
                        : bytes_start_with(text, "/*") ? "*/"
                                                       : NULL;
    if (!close)
        return 0;
    const uint8_t *end = memmem(text.data + 2, text.size - 2, close, strlen(close));
    return end ? (size_t)(end - text.data) + strlen(close) : text.size;
}

/* A raw string or a digit separator can make quotes hard to follow. So a comment counts only where
 * no quote comes before it on its line, and only up to the first raw string. */
static bool code_mentions(struct bytes text, const char *word)
{
    size_t length = strlen(word);
    bool quoted = false;
    bool raw = false;
    for (size_t i = 0; i + length <= text.size;) {
        struct bytes rest = bytes_of(text.data + i, text.size - i);
        if (bytes_start_with(rest, word) && !(i && is_word_part(rest.data[-1])) &&
            !(length < rest.size && is_word_part(rest.data[length])))
            return true;
        raw |= bytes_start_with(rest, "R\"");
        quoted = *rest.data == '"' || (quoted && (*rest.data != '\n' || rest.data[-1] == '\\'));
        size_t comment = quoted || raw ? 0 : comment_length(rest);
        i += comment ? comment : 1;
    }
    return false;
}

/* This is far faster than code_mentions, but it counts comments too. */
static bool text_has_word(struct bytes text, const char *word)
{
    size_t length = strlen(word);
    const uint8_t *end = text.data + text.size;
    for (const uint8_t *at = text.data; (at = memmem(at, (size_t)(end - at), word, length)); at++)
        if (!(at > text.data && is_word_part(at[-1])) &&
            !(at + length < end && is_word_part(at[length])))
            return true;
    return false;
}

const char *source_mentions(struct bytes text, const char *const *words)
{
    for (; text.size && *words; words++)
        if (text_has_word(text, *words) && code_mentions(text, *words))
            return *words;
    return NULL;
}

struct bytes source_hide_clock(struct arena *arena, struct bytes text)
{
    struct bytes copy = arena_copy(arena, text);
    const char *end = (const char *)copy.data + copy.size;
    for (const char *const *macro = CLOCK_MACROS; *macro; macro++)
        for (char *at = (char *)copy.data;
             (at = memmem(at, (size_t)(end - at), *macro, strlen(*macro)));)
            at[strlen("__")] = 'X';
    return copy;
}
