#include "daemon/worker/pch/prefix.h"

#include "lib/cuda/nvrtc_options.h"
#include "lib/cuda/source_text.h"

/* A poisoned define expands to an unclosed call of this macro. Unlike a plain word, an unclosed
 * call cannot be pasted or stringified without an error. */
#define POISON "__kcache_poison"

/* Marks the position of a tunable define in a shape. No real option is empty. */
#define PLACEHOLDER ""

/* Returns true if the text can be read line by line, because nothing in it joins lines or hides the
 * end of a line. */
static bool is_plain(const char *start, const char *end)
{
    for (const char *next = start; next < end; next++)
        if (*next == '\\' || (*next == '\r' && next[1] != '\n') || text_after(next, "??") ||
            text_after(next, "R\""))
            return false;
    return true;
}

static bool comments_are_closed(const char *line, const char *end)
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
        if (*line != '#' || !end || !is_plain(next, end) || !comments_are_closed(line, end))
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

static bool define_read(struct arena *arena, struct option_use use, struct tunable_define *define)
{
    if (!use.row || !text_equal(use.row->short_name, "D"))
        return false;
    size_t length = strspn(use.value, WORD_CHARACTERS);
    const char *rest = use.value + length;
    *define = (struct tunable_define){arena_format(arena, "%.*s", (int)length, use.value),
                                      *rest ? rest + 1 : "1"};
    return length && (!*rest || *rest == '=') && *define->value &&
           !define->value[strspn(define->value, WORD_CHARACTERS ".+-:")];
}

/* A macro that is defined twice causes a warning, and poisoning both definitions would hide that
 * warning. */
static bool is_named_once(struct arena *arena, const struct texts *options, const char *name)
{
    size_t count = 0;
    for (size_t i = 0; i < options->count;) {
        struct option_use use = option_read(options, i);
        struct tunable_define other = {""};
        define_read(arena, use, &other);
        count += text_equal(other.name, name);
        i += use.count;
    }
    return count == 1;
}

struct tunable_defines defines_find(struct arena *arena, const struct texts *options,
                                    struct texts *shape)
{
    struct tunable_defines defines = {0};
    *shape = (struct texts){0};
    for (size_t i = 0, tried = 0; i < options->count;) {
        struct option_use use = option_read(options, i);
        struct tunable_define define;
        if (define_read(arena, use, &define) && tried++ < MAX_DEFINES &&
            is_named_once(arena, options, define.name)) {
            LIST_PUSH(arena, &defines, define);
            LIST_PUSH(arena, shape, PLACEHOLDER);
            LIST_PUSH(arena, shape, define.name);
        } else {
            option_copy(arena, options, use, shape);
        }
        i += use.count;
    }
    return defines;
}

/* Returns a number that identifies a poisoned define. The number differs from that of any other
 * define, and from any sum of them that a header makes. */
static uintmax_t define_id(const struct tunable_define *define)
{
    return hash_short_of(bytes_of_text(define->name)) >> 2;
}

struct texts defines_apply(struct arena *arena, const struct texts *shape,
                           const struct tunable_defines *defines, uint64_t poisoned)
{
    struct texts options = {0};
    for (size_t i = 0, index = 0; i < shape->count; i++) {
        const char *option = shape->items[i];
        if (text_equal(option, PLACEHOLDER) && index < defines->count) {
            const struct tunable_define *define = &defines->items[index];
            option =
                poisoned >> index++ & 1
                    ? arena_format(arena, "-D%s=" POISON "(%ju+", define->name, define_id(define))
                    : arena_format(arena, "-D%s=%s", define->name, define->value);
            i++;
        }
        LIST_PUSH(arena, &options, option);
    }
    if (poisoned)
        LIST_PUSH(arena, &options, "-D" POISON "(x)=x");
    return options;
}

const char *defines_check(struct arena *arena, const struct tunable_defines *defines,
                          uint64_t poisoned)
{
    const char *text = "";
    for (size_t i = 0; i < defines->count; i++)
        if (poisoned >> i & 1)
            text = arena_format(arena, "%s#if (%s 0)) != %ju\n#error\n#endif\n", text,
                                defines->items[i].name, define_id(&defines->items[i]));
    return text;
}

const char *defines_restore(struct arena *arena, const struct tunable_defines *defines,
                            uint64_t poisoned)
{
    const char *text = "";
    for (size_t i = 0; i < defines->count; i++) {
        const struct tunable_define *define = &defines->items[i];
        if (poisoned >> i & 1)
            text = arena_format(arena, "%s#undef %s\n#define %s %s\n", text, define->name,
                                define->name, define->value);
    }
    return text;
}
