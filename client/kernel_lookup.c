#include "client/kernel_lookup.h"

#include <stdlib.h>

#define MAX_LISTED_NAMES 12

enum match_level {
    MATCH_NONE,
    MATCH_UNQUALIFIED, /* The name leaves out some of the symbol's namespaces. */
    MATCH_WHOLE,
    MATCH_MANGLED,
};

/* Compares the two names from their ends, and ignores spaces. */
static enum match_level spelling_match(struct bytes spelling, const char *name)
{
    const char *start = (const char *)spelling.data;
    const char *left = start + spelling.size;
    const char *right = name + strlen(name);
    for (;;) {
        while (left > start && left[-1] == ' ')
            left--;
        while (right > name && right[-1] == ' ')
            right--;
        if (right == name)
            return left == start ? MATCH_WHOLE : left[-1] == ':' ? MATCH_UNQUALIFIED : MATCH_NONE;
        if (left == start || *--left != *--right)
            return MATCH_NONE;
    }
}

/* Returns the text without the bracketed part at its end, if it has such a part. */
static struct bytes brackets_drop(struct bytes text, char open, char close)
{
    size_t depth = 0;
    for (size_t i = text.size; i-- > 0;) {
        depth += text.data[i] == (uint8_t)close;
        if (!depth)
            break;
        if (text.data[i] == (uint8_t)open && --depth == 0)
            return bytes_of(text.data, i);
    }
    return text;
}

static const char *prefix_skip(const char *text, const char *prefix)
{
    const char *rest = text_after(text, prefix);
    return rest ? rest : text;
}

static enum match_level symbol_match(const struct symbol *symbol, const char *name)
{
    if (text_equal(symbol->name, name))
        return MATCH_MANGLED;

    /* A kernel returns void, and the demangled name says so only for templates. */
    name = prefix_skip(prefix_skip(prefix_skip(name, "&"), "void "), "::");
    struct bytes spellings[3] = {bytes_of_text(prefix_skip(symbol_display_name(symbol), "void "))};
    spellings[1] = brackets_drop(spellings[0], '(', ')');
    spellings[2] = brackets_drop(spellings[1], '<', '>');
    enum match_level best = MATCH_NONE;
    for (size_t i = 0; *name && i < COUNT_OF(spellings); i++) {
        enum match_level match = spelling_match(spellings[i], name);
        best = match > best ? match : best;
    }
    return best;
}

const char *lowered_name_lookup(const struct artifact *artifact, const char *expression)
{
    LIST_EACH (pair, &artifact->lowered)
        if (text_equal(pair->name, expression))
            return pair->value;
    LIST_EACH (pair, &artifact->lowered)
        if (spelling_match(bytes_of_text(pair->name), expression) == MATCH_WHOLE)
            return pair->value;
    return NULL;
}

static const struct symbols *symbols_of(const struct image *image, enum symbol_kind kind)
{
    return kind == SYMBOL_KERNEL ? &image->kernels : &image->variables;
}

/* Lists the symbols that match `name` at exactly the level `match`. */
static const char *names_list(struct arena *arena, const struct artifact *artifact,
                              enum symbol_kind kind, const char *name, enum match_level match)
{
    const char *list = "";
    size_t count = 0;
    for (size_t i = 0; i < artifact->images.count; i++) {
        const char *module =
            match && artifact->images.count > 1 ? arena_format(arena, " @%zu", i + 1) : "";
        LIST_EACH (symbol, symbols_of(&artifact->images.items[i], kind))
            if (symbol_match(symbol, name) == match && count++ < MAX_LISTED_NAMES)
                list = arena_format(arena, "%s\n  %s%s", list, symbol_display_name(symbol), module);
    }
    return count > MAX_LISTED_NAMES
               ? arena_format(arena, "%s\n  and %zu more", list, count - MAX_LISTED_NAMES)
               : list;
}

static bool lookup_fail(const struct artifact *artifact, enum symbol_kind kind, const char *name,
                        enum match_level match, struct error *error)
{
    struct arena arena = {0};
    const char *what = kind == SYMBOL_KERNEL ? "kernel" : "variable";
    const char *list = names_list(&arena, artifact, kind, name, match);
    if (match != MATCH_NONE)
        error_set(error, STATUS_INVALID, "'%s' is ambiguous in %s; use one of these in full:%s",
                  name, artifact->name, list);
    else
        error_set(error, STATUS_NOT_FOUND, "%s has no %s named '%s'%s%s%s", artifact->name, what,
                  name,
                  strchr(name, '<') || (!*list && kind == SYMBOL_KERNEL)
                      ? " (a template has code only if the request lists it as a name expression)"
                      : "",
                  *list ? "; use one of these:" : "; it has none at all", list);
    arena_release(&arena);
    return false;
}

/* A template instance may be in several modules of a library, and is the same kernel in each. Two
 * static kernels may also share a name, but are different kernels. */
static bool is_same_template_instance(const struct symbol *a, const struct symbol *b)
{
    return text_equal(a->name, b->name) && text_after(a->demangled, "void ");
}

/* Searches one module, counted from 1, or every module if `module` is 0. */
static bool module_search(const struct artifact *artifact, size_t module, enum symbol_kind kind,
                          const char *name, struct found_symbol *found, struct error *error)
{
    const char *lowered = lowered_name_lookup(artifact, name);
    enum match_level best = MATCH_NONE;
    bool ambiguous = false;
    for (size_t i = 0; i < artifact->images.count; i++) {
        LIST_EACH (symbol, symbols_of(&artifact->images.items[i], kind)) {
            enum match_level match = module && module != i + 1
                                         ? MATCH_NONE
                                         : symbol_match(symbol, lowered ? lowered : name);
            if (match > best) {
                best = match;
                ambiguous = false;
                *found = (struct found_symbol){i, symbol};
            } else if (match == best && match != MATCH_NONE) {
                ambiguous |= !is_same_template_instance(symbol, found->symbol);
            }
        }
    }
    return (best != MATCH_NONE && !ambiguous) || lookup_fail(artifact, kind, name, best, error);
}

bool kernel_lookup(const struct artifact *artifact, enum symbol_kind kind, const char *name,
                   struct found_symbol *found, struct error *error)
{
    const char *at = strrchr(name, '@');
    if (!at)
        return module_search(artifact, 0, kind, name, found, error);

    struct arena arena = {0};
    const char *bare = (const char *)arena_copy(&arena, bytes_of(name, (size_t)(at - name))).data;
    bool known = module_search(artifact, strtoul(at + 1, NULL, 10), kind, bare, found, error);
    arena_release(&arena);
    return known;
}
