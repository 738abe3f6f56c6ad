#include "client/files/path_map.h"

#include <ctype.h>
#include <unistd.h>

const char *path_map_add(struct arena *arena, struct path_map *paths, const char *name,
                         const char *real)
{
    struct root root = {.name = name};
    LIST_PUSH(arena, &root.folders, real);
    LIST_PUSH(arena, &paths->list, root);
    return name;
}

const struct root *path_map_find(const struct path_map *paths, const char *path, const char **rest)
{
    if (!text_after(path, ROOT_PREFIX))
        return NULL;
    LIST_EACH (root, &paths->list) {
        *rest = text_after(path, root->name);
        if (*rest)
            return root;
    }
    return NULL;
}

const char *path_map_show(struct arena *arena, const struct path_map *paths, const char *path)
{
    const char *rest;
    const struct root *root = path_map_find(paths, path, &rest);
    if (!root)
        return path[0] == '/' ? path : arena_format(arena, "%s%s", paths->base, path);

    const char *shown = path;
    for (size_t i = root->folders.count; i-- > 0;) {
        const char *real = arena_format(arena, "%s%s", root->folders.items[i], rest);
        if (shown == path || access(real, F_OK) == 0)
            shown = real;
    }
    return shown;
}

static const char *dot_skip(const char *path)
{
    return text_after(path, "./") ? path + strlen("./") : path;
}

/* Returns whether a diagnostic names `path` at `here`, either as `path(12)` at the start of a line
 * or after "of". Anywhere else, the same letters are part of a message or of a quoted line of
 * source. */
static bool is_named_at(const char *log, const char *here, const char *path)
{
    const char *after = text_after(dot_skip(here), path);
    if (!after || !*path)
        return false;
    const char *before = here;
    if (after[0] == '(' && isdigit((unsigned char)after[1])) {
        while (before > log && before[-1] == ' ')
            before--;
        if ((before == log || before[-1] == '\n') &&
            text_after(after + 1 + strspn(after + 1, "0123456789"), "):"))
            return true;
    }
    before = here - (here > log && here[-1] == '"');
    return before - log >= 4 && text_after(before - 4, " of ") && strchr("\")\n :,", *after);
}

static bool is_relative_file_at(const char *log, const char *here, const char *program,
                                const struct manifest *manifest)
{
    if (*here == '/' || (here > log && !strchr(" \n\"", here[-1])))
        return false;
    if (is_named_at(log, here, program))
        return true;
    LIST_EACH (dependency, &manifest->dependencies)
        if (dependency->kind == PATH_FILE && dependency->path[0] == *dot_skip(here) &&
            is_named_at(log, here, dependency->path))
            return true;
    return false;
}

struct bytes path_map_rename(struct arena *arena, const struct path_map *paths, struct bytes text,
                             bool for_make)
{
    struct buffer mapped = {0};
    while (text.size) {
        /* The source may have a fixed name of its own, inside its folder's. */
        const struct pair *source = &paths->source;
        const struct pair *found = source->name && text_after(source->name, FIXED_FOLDER) &&
                                           bytes_start_with(text, source->name)
                                       ? source
                                       : NULL;
        LIST_EACH (rename, &paths->renames)
            if (!found && *text.data == '/' && bytes_start_with(text, rename->name))
                found = rename;
        bool escapes =
            for_make && mapped.size; /* nvcc does not escape the target, which comes first. */
        for (const char *letter = found ? found->value : ""; *letter; letter++) {
            buffer_append_text(&mapped, escapes && *letter == ' ' ? "\\" : "");
            buffer_append(&mapped, letter, 1);
        }
        size_t length = found ? strlen(found->name) : 1;
        buffer_append(&mapped, text.data, found ? 0 : 1);
        text = bytes_of(text.data + length, text.size - length);
    }
    return buffer_finish(&mapped, arena);
}

const char *path_map_translate_log(struct arena *arena, const struct path_map *paths,
                                   const char *program, const struct manifest *manifest,
                                   const char *log)
{
    if (paths->tool)
        return (const char *)path_map_rename(arena, paths, bytes_of_text(log), false).data;
    struct buffer mapped = {0};
    for (const char *here = log; *here;) {
        const char *rest;
        const struct root *root = path_map_find(paths, here, &rest);
        if (root && root->folders.count) {
            size_t length = (size_t)(rest - here) + (*rest == '/' ? strcspn(rest, "(\" \n") : 0);
            const char *path = (const char *)arena_copy(arena, bytes_of(here, length)).data;
            buffer_append_text(&mapped, path_map_show(arena, paths, path));
            here += length;
            continue;
        }
        if (paths->has_fixed_names && is_relative_file_at(log, here, program, manifest)) {
            buffer_append_text(&mapped, paths->base);
            here = dot_skip(here);
        }
        buffer_append(&mapped, here++, 1);
    }
    return buffer_finish_text(&mapped, arena);
}
