#include "client/files/trust.h"

#include "client/files/tool_paths.h"
#include "client/files/tool_values.h"
#include "lib/base/installed.h"

/* The toolkit's headers are not checked if this machine has no toolkit, or if the entry comes from
 * another toolchain. */
static enum check nvrtc_check_choose(const struct path_map *paths, const char *path)
{
    const char *rest;
    const struct root *root = path_map_find(paths, path, &rest);
    bool trusted = root && (text_equal(root->name, ROOT_STANDARD)
                                ? paths->trusts_standard_headers
                                : text_equal(root->name, ROOT_TOOLKIT) &&
                                      (!root->folders.count || paths->trusts_toolkit));
    return trusted ? CHECK_NEVER : CHECK_ALWAYS;
}

static enum check value_check_choose(const char *path)
{
    /* These variables decide how the toolchain's programs start, print and link. */
    static const char *of_toolchain[] = {HIDDEN_VARIABLES, "LIBRARY_PATH", "LD_LIBRARY_PATH", "TZ",
                                         "MALLOC_CONF"};
    const char *variable = text_after(path, VALUE_VARIABLE);
    if (text_equal(path, VALUE_TOOL) || text_after(path, VALUE_SEARCH) ||
        text_after(path, VALUE_LIBRARY) ||
        (variable &&
         texts_contain(&(struct texts){of_toolchain, COUNT_OF(of_toolchain), 0}, variable)))
        return CHECK_NEVER;
    bool is_of_path = text_after(path, VALUE_LISTING) || text_after(path, VALUE_REAL_PATH) ||
                      text_after(path, VALUE_SCRIPT);
    return is_of_path ? CHECK_IF_PRESENT : CHECK_ALWAYS;
}

static enum check nvcc_check_choose(struct arena *arena, const struct path_map *paths,
                                    const struct texts *toolkits,
                                    const struct dependency *dependency)
{
    const char *resolved = text_after(dependency->path, VALUE_REAL_PATH);
    const char *path = resolved ? resolved : dependency->path;
    bool in_toolkit = toolkits_hold(arena, toolkits, path);
    if ((paths->trusts_toolkit && in_toolkit) ||
        (dependency->kind == PATH_PROGRAM && (in_toolkit || path_is_installed(path))))
        return CHECK_NEVER;
    if (dependency->kind == PATH_VALUE)
        return value_check_choose(dependency->path);
    return dependency->kind == PATH_FILE || text_after(path, ROOT_SOURCE) ? CHECK_ALWAYS
                                                                          : CHECK_IF_PRESENT;
}

enum check *checks_choose(struct arena *arena, const struct path_map *paths,
                          const struct manifest *manifest)
{
    const struct dependencies *all = &manifest->dependencies;
    enum check *checks = arena_new(arena, all->count, sizeof *checks);
    if (!checks || (paths->tool && *paths->tool && !paths->trusts_toolkit))
        return checks;

    struct texts toolkits = {0};
    for (size_t i = 0; paths->tool && i < all->count; i++)
        if (all->items[i].kind == PATH_PROGRAM)
            toolkit_note(arena, &toolkits, all->items[i].path);
    for (size_t i = 0; i < all->count; i++)
        checks[i] = paths->tool ? nvcc_check_choose(arena, paths, &toolkits, &all->items[i])
                                : nvrtc_check_choose(paths, all->items[i].path);
    return checks;
}
