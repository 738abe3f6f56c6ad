#include "daemon/worker/pch/prefix.h"

#include "lib/cuda/nvrtc_options.h"
#include "lib/cuda/source_text.h"

/* A call that is never closed. Unlike a word, it cannot be pasted or quoted without an error. */
#define POISON "__kcache_poison"

/* Stands in a shape for a knob's option. No option is empty. */
#define HOLE ""

/* Whether the text can be taken line by line: nothing in it joins lines, or hides their ends. */
static bool is_plain(const char *start, const char *end)
{
    for (const char *next = start; next < end; next++)
        if (*next == '\\' || (*next == '\r' && next[1] != '\n') || text_after(next, "??") ||
            text_after(next, "R\""))
            return false;
    return true;
}

static bool comments_close(const char *line, const char *end)
{
    for (const char *open; (open = memmem(line, (size_t)(end - line), "/*", 2));)
        if (!(line = memmem(open + 2, (size_t)(end - open - 2), "*/", 2)))
            return false;
    return true;
}

struct prefixes prefixes_find(const char *source)
{
    struct prefixes found = {0};
    bool included = false;
    bool quoted = false;
    int depth = 0;
    for (const char *next = source;;) {
        const char *line = comments_skip(next);
        const char *end = strchr(line, '\n');
        if (*line != '#' || !end || !is_plain(next, end) || !comments_close(line, end))
            return found;
        const char *name = line + 1 + strspn(line + 1, " \t");
        const char *rest = name + strspn(name, WORD_CHARACTERS);
        if (text_after(name, "include")) {
            included = true;
            quoted |= rest[strspn(rest, " \t")] != '<';
        } else if (text_after(name, "if") || text_after(name, "endif")) {
            depth += *name == 'i' ? 1 : -1;
        } else if (!text_after(name, "define") && !text_after(name, "undef") &&
                   !text_after(name, "el")) {
            return found;
        }
        next = end + 1;
        if (included && !depth) {
            found.whole = (size_t)(next - source);
            found.system = quoted ? found.system : found.whole;
            included = false;
        }
    }
}

static bool knob_read(struct arena *arena, struct option_use use, struct knob *knob)
{
    if (!use.row || !text_equal(use.row->short_name, "D"))
        return false;
    size_t length = strspn(use.value, WORD_CHARACTERS);
    const char *rest = use.value + length;
    *knob =
        (struct knob){arena_format(arena, "%.*s", (int)length, use.value), *rest ? rest + 1 : "1"};
    return length && (!*rest || *rest == '=') && *knob->value &&
           !knob->value[strspn(knob->value, WORD_CHARACTERS ".+-:")];
}

/* One that is defined twice draws a warning, which poisoning both would hide. */
static bool is_named_once(struct arena *arena, const struct texts *options, const char *name)
{
    size_t count = 0;
    for (size_t i = 0; i < options->count;) {
        struct option_use use = option_read(options, i);
        struct knob other = {""};
        knob_read(arena, use, &other);
        count += text_equal(other.name, name);
        i += use.count;
    }
    return count == 1;
}

struct knobs knobs_find(struct arena *arena, const struct texts *options, struct texts *shape)
{
    struct knobs knobs = {0};
    *shape = (struct texts){0};
    for (size_t i = 0, tried = 0; i < options->count;) {
        struct option_use use = option_read(options, i);
        struct knob knob;
        if (knob_read(arena, use, &knob) && tried++ < MOST_KNOBS &&
            is_named_once(arena, options, knob.name)) {
            LIST_PUSH(arena, &knobs, knob);
            LIST_PUSH(arena, shape, HOLE);
            LIST_PUSH(arena, shape, knob.name);
        } else {
            option_copy(arena, options, use, shape);
        }
        i += use.count;
    }
    return knobs;
}

/* Tells one knob's poison from another's, and from any sum that a header makes of them. */
static uintmax_t knob_mark(const struct knob *knob)
{
    return hash_short_of(bytes_of_text(knob->name)) >> 2;
}

struct texts knobs_apply(struct arena *arena, const struct texts *shape, const struct knobs *knobs,
                         uint64_t poisoned)
{
    struct texts options = {0};
    for (size_t i = 0, index = 0; i < shape->count; i++) {
        const char *option = shape->items[i];
        if (text_equal(option, HOLE) && index < knobs->count) {
            const struct knob *knob = &knobs->items[index];
            option = poisoned >> index++ & 1
                         ? arena_format(arena, "-D%s=" POISON "(%ju+", knob->name, knob_mark(knob))
                         : arena_format(arena, "-D%s=%s", knob->name, knob->value);
            i++;
        }
        LIST_PUSH(arena, &options, option);
    }
    if (poisoned)
        LIST_PUSH(arena, &options, "-D" POISON "(x)=x");
    return options;
}

const char *knobs_check(struct arena *arena, const struct knobs *knobs, uint64_t poisoned)
{
    const char *text = "";
    for (size_t i = 0; i < knobs->count; i++)
        if (poisoned >> i & 1)
            text = arena_format(arena, "%s#if (%s 0)) != %ju\n#error\n#endif\n", text,
                                knobs->items[i].name, knob_mark(&knobs->items[i]));
    return text;
}

const char *knobs_restore(struct arena *arena, const struct knobs *knobs, uint64_t poisoned)
{
    const char *text = "";
    for (size_t i = 0; i < knobs->count; i++) {
        const struct knob *knob = &knobs->items[i];
        if (poisoned >> i & 1)
            text = arena_format(arena, "%s#undef %s\n#define %s %s\n", text, knob->name, knob->name,
                                knob->value);
    }
    return text;
}
