#include "cli/output/diff.h"

#include "lib/base/buffer.h"

#define MAX_HUNKS 3
#define MAX_LINES 4 /* The most lines shown for each side of a hunk. */
#define MAX_COLUMNS 160

/* The search for the end of a change gives up after this many lines, counted over both sides. */
#define MAX_SPAN 400

struct lines LIST_OF(struct bytes);

struct side {
    struct lines lines;
    size_t at;
};

static struct lines lines_split(struct arena *arena, struct bytes text)
{
    struct lines lines = {0};
    while (text.size) {
        const uint8_t *end = memchr(text.data, '\n', text.size);
        size_t length = end ? (size_t)(end - text.data) + 1 : text.size;
        LIST_PUSH(arena, &lines, bytes_of(text.data, length));
        text = bytes_of(text.data + length, text.size - length);
    }
    return lines;
}

static size_t side_remaining(const struct side *side)
{
    return side->at < side->lines.count ? side->lines.count - side->at : 0;
}

static bool lines_match(const struct side *a, size_t skip_a, const struct side *b, size_t skip_b)
{
    return skip_a < side_remaining(a) && skip_b < side_remaining(b) &&
           bytes_equal(a->lines.items[a->at + skip_a], b->lines.items[b->at + skip_b]);
}

/* Finds the fewest lines to skip on each side so that the two sides agree again. */
static void change_measure(const struct side *a, const struct side *b, size_t *removed,
                           size_t *added)
{
    for (size_t span = 1; span <= MAX_SPAN; span++) {
        for (*removed = 0; *removed <= span; (*removed)++) {
            *added = span - *removed;
            if (lines_match(a, *removed, b, *added))
                return;
        }
    }
    *removed = side_remaining(a);
    *added = side_remaining(b);
}

static void side_print(struct buffer *diff, struct arena *arena, struct side *side, size_t count,
                       char sign)
{
    for (size_t i = 0; i < count && i < MAX_LINES && i < side_remaining(side); i++) {
        struct bytes line = side->lines.items[side->at + i];
        bool has_newline = line.data[line.size - 1] == '\n';
        bool has_crlf = has_newline && line.size > 1 && line.data[line.size - 2] == '\r';
        size_t length = line.size - has_newline - has_crlf;
        const char *note = has_crlf ? " (CRLF)" : has_newline ? "" : " (no newline at the end)";
        buffer_append_text(diff, arena_format(arena, "%c%.*s%s\n", sign,
                                              (int)(length < MAX_COLUMNS ? length : MAX_COLUMNS),
                                              line.data, length > MAX_COLUMNS ? "..." : note));
    }
    if (count > MAX_LINES)
        buffer_append_text(diff, arena_format(arena, "%c... %zu more\n", sign, count - MAX_LINES));
    side->at += count;
}

const char *diff_short(struct arena *arena, struct bytes before, struct bytes after)
{
    struct side a = {lines_split(arena, before), 0};
    struct side b = {lines_split(arena, after), 0};
    struct buffer diff = {0};
    for (int hunks = 0;; hunks++) {
        for (; lines_match(&a, 0, &b, 0); b.at++)
            a.at++;
        if (!side_remaining(&a) && !side_remaining(&b))
            break;
        if (hunks == MAX_HUNKS) {
            buffer_append_text(&diff, "@@ and more\n");
            break;
        }
        size_t removed;
        size_t added;
        change_measure(&a, &b, &removed, &added);
        buffer_append_text(&diff, arena_format(arena, "@@ line %zu\n", b.at + 1));
        side_print(&diff, arena, &a, removed, '-');
        side_print(&diff, arena, &b, added, '+');
    }
    return buffer_finish_text(&diff, arena);
}
