#include "client/files/difference.h"

#include "client/files/tool_values.h"

static bool was_read(const struct dependency *dependency)
{
    return dependency->kind == PATH_FILE || dependency->kind == PATH_SYSTEM_FILE;
}

/* Returns the header that the include search found after it missed at `missed`, or NULL. */
static const struct dependency *shadowed_find(const struct manifest *manifest,
                                              const struct dependency *missed)
{
    const struct dependencies *all = &manifest->dependencies;
    const char *name = text_base_name(missed->path);
    for (const struct dependency *each = missed; each < all->items + all->count; each++)
        if (was_read(each) && text_equal(text_base_name(each->path), name))
            return each;
    for (const struct dependency *each = missed; each-- > all->items;)
        if (was_read(each) && text_equal(text_base_name(each->path), name))
            return each;
    return NULL;
}

struct pair difference_explain(struct arena *arena, const struct path_map *paths,
                               const struct manifest *manifest, const struct difference *difference)
{
    const struct dependency *then = difference->then;
    const struct dependency *now = &difference->now;
    const char *path = path_map_show(arena, paths, then->path);
    if (then->kind == PATH_VALUE)
        return tool_value_explain(arena, paths, then->path);
    if (then->kind == PATH_PROGRAM)
        return (struct pair){
            "toolchain",
            arena_format(arena, "%s %s", path, now->kind == PATH_PROGRAM ? "changed" : "is gone")};
    if (!was_read(then) && was_read(now)) {
        const struct dependency *shadowed = shadowed_find(manifest, then);
        if (shadowed)
            return (struct pair){"shadow",
                                 arena_format(arena, "the new file %s shadows %s", path,
                                              path_map_show(arena, paths, shadowed->path))};
    }

    const char *what = "is no longer a file that can be read";
    if (now->kind == PATH_ABSENT)
        what = "is gone";
    else if (!was_read(then))
        what = "is new, where the compile looked and found no file";
    else if (was_read(now) && !hash_equal(now->content, then->content))
        what = "changed";
    else if (was_read(now))
        what = then->same_as ? "was a link to another header, and is now a copy"
                             : "was a copy of another header, and is now a link to it";
    return (struct pair){"header", arena_format(arena, "%s %s", path, what)};
}
