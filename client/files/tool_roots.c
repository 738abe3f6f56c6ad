#include "client/files/tool_roots.h"

#include "lib/base/installed.h"

#include <limits.h>
#include <stdio.h>

static bool is_name_letter(uint8_t letter)
{
    return letter >= 0x80 || (letter && strchr(WORD_CHARACTERS ".-+@~", letter));
}

bool path_is_systems(const char *path)
{
    static const char *const whole[] = {"/", "/usr/", "/usr/local/", "/opt/"};
    static const char *const trees[] = {"/usr/local/bin/*",
                                        "/usr/local/include/*",
                                        "/usr/local/lib*",
                                        "/etc/*",
                                        "/proc/*",
                                        "/sys/*",
                                        "/dev/*"};
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s%s", path, text_ends_with(path, "/") ? "" : "/");
    return !strstr(folder, "-packages/") &&
           (path_is_installed(folder) || text_matches_any(folder, whole, COUNT_OF(whole)) ||
            text_matches_any(folder, trees, COUNT_OF(trees)));
}

bool path_needs_escapes(const char *path)
{
    while (*path == '/' || is_name_letter((uint8_t)*path))
        path++;
    return *path;
}

void root_add(struct arena *arena, struct path_map *paths, const char *name, const char *folder,
              enum root_kind kind)
{
    size_t length = folder ? strlen(folder) : 0;
    while (length && folder[length - 1] == '/')
        length--;
    if (!length || *folder != '/' || path_is_systems(folder))
        return;
    struct root root = {name, .kind = kind};
    const char *real = arena_format(arena, "%.*s", (int)length, folder);
    LIST_PUSH(arena, &root.folders, real);
    if (arena->failed)
        return;
    LIST_PUSH(arena, &paths->list, root);
    LIST_PUSH(arena, &paths->renames, {name, real});
}

const char *root_add_fixed(struct arena *arena, struct path_map *paths, const char *prefix)
{
    const char *real = *prefix ? arena_format(arena, "%.*s", (int)strlen(prefix) - 1, prefix) : ".";
    real = *real ? real : "/";
    size_t count = 0;
    LIST_EACH (root, &paths->list) {
        if (root->shown && text_equal(root->folders.items[0], real))
            return root->shown;
        count += root->shown != NULL;
    }
    const char *suffix = count ? arena_format(arena, "-%zu", count + 1) : "";
    struct root root = {arena_format(arena, ROOT_PREFIX "source%s>", suffix),
                        .shown = arena_format(arena, FIXED_FOLDER "%s", suffix)};
    LIST_PUSH(arena, &root.folders, real);
    if (arena->failed)
        return "";
    LIST_PUSH(arena, &paths->list, root);
    LIST_PUSH(arena, &paths->renames, {arena_format(arena, "%s/", root.shown), prefix});
    return root.shown;
}

/* Returns the root that the text starts with. */
static const struct root *root_at(const struct path_map *paths, struct bytes text,
                                  enum mention mention)
{
    const struct root *best = NULL;
    size_t best_length = 0;
    LIST_EACH (root, &paths->list) {
        if (root->kind == ROOT_FIXED || (root->kind == ROOT_UNNAMED && mention != MENTION_ANY) ||
            !bytes_start_with(text, root->folders.items[0]))
            continue;
        size_t length = strlen(root->folders.items[0]);
        uint8_t next = length < text.size ? text.data[length] : '/';
        if (next != '/' && (mention == MENTION_PATH || is_name_letter(next)))
            continue;
        bool outranks = !best || (root->kind == ROOT_ARGUMENT) != (best->kind == ROOT_ARGUMENT);
        if (outranks ? !best || root->kind == ROOT_ARGUMENT : length > best_length) {
            best = root;
            best_length = length;
        }
    }
    return best;
}

const struct root *root_of_path(const struct path_map *paths, const char *path)
{
    const struct root *root = root_at(paths, bytes_of_text(path), MENTION_PATH);
    return root && !path_is_systems(path) ? root : NULL;
}

const char *path_name(struct arena *arena, const struct path_map *paths, const char *path)
{
    LIST_EACH (root, &paths->list)
        if (root->shown && path_below(path, root->shown))
            return arena_format(arena, "%s%s", root->name, path_below(path, root->shown));
    const struct root *root = root_of_path(paths, path);
    return root ? arena_format(arena, "%s%s", root->name, path + strlen(root->folders.items[0]))
                : path;
}

/* In a coloured message, an escape sequence that ends in a letter comes before a path. */
static bool path_may_start_at(struct bytes text, size_t offset, enum mention mention)
{
    size_t start = offset;
    while (start && offset - start < NAME_MAX && is_name_letter(text.data[start - 1]))
        start--;
    uint8_t before = start ? text.data[start - 1] : ' ';
    if (mention != MENTION_PATH)
        return before != '/';
    return before != '/' && (start == offset || (before == '[' && offset - start <= 2));
}

const struct root *root_mention_find(const struct path_map *paths, struct bytes text,
                                     enum mention mention, size_t *offset)
{
    for (const uint8_t *slash;
         *offset < text.size && (slash = memchr(text.data + *offset, '/', text.size - *offset));
         ++*offset) {
        *offset = (size_t)(slash - text.data);
        const struct root *root = root_at(paths, bytes_of(slash, text.size - *offset), mention);
        if (root && path_may_start_at(text, *offset, mention))
            return root;
    }
    return NULL;
}

struct bytes roots_name(struct arena *arena, const struct path_map *paths, struct bytes text,
                        enum mention mention)
{
    struct buffer named = {0};
    size_t done = 0;
    size_t offset = 0;
    for (const struct root *root; (root = root_mention_find(paths, text, mention, &offset));) {
        buffer_append(&named, text.data + done, offset - done);
        buffer_append_text(&named, root->name);
        done = offset += strlen(root->folders.items[0]);
    }
    buffer_append(&named, text.data + done, text.size - done);
    return buffer_finish(&named, arena);
}
