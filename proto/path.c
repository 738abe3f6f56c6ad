#include "proto/path.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

const char *path_folder(struct arena *arena, const char *path)
{
    const char *slash = strrchr(path, '/');
    if (!slash)
        return ".";
    if (slash == path)
        return "/";
    return (const char *)arena_copy(arena, bytes_of(path, (size_t)(slash - path))).data;
}

const char *path_absolute(struct arena *arena, const char *path)
{
    char folder[PATH_MAX];
    if (path[0] == '/' || !getcwd(folder, sizeof folder))
        return arena_text(arena, path);
    return arena_format(arena, "%s/%s", text_equal(folder, "/") ? "" : folder, path);
}

const char *path_resolve(struct arena *arena, const char *path)
{
    char resolved[PATH_MAX];
    return realpath(path, resolved) ? arena_text(arena, resolved) : path_absolute(arena, path);
}

const char *path_expand(struct arena *arena, const char *path)
{
    /* Dockerfiles and unit files leave the tilde for the program. */
    const char *home = secure_getenv("HOME");
    if (text_after(path, "~/") && !text_is_empty(home))
        path = arena_format(arena, "%s%s", home, path + 1);
    return *path ? path_absolute(arena, path) : "";
}
