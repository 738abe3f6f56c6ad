#include "lib/base/path.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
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

const char *path_normalize(struct arena *arena, const char *path)
{
    bool absolute = *path == '/';
    char *result = arena_reserve(arena, strlen(path) + 2);
    if (!result)
        return "";
    size_t size = 0;
    size_t depth = 0; /* The number of names that a ".." could cancel. */
    while (*(path += strspn(path, "/"))) {
        struct bytes name = bytes_of(path, strcspn(path, "/"));
        bool up = bytes_equal(name, bytes_of_text(".."));
        if (up && depth) {
            depth--;
            while (result[--size] != '/') {
            }
        } else if (!bytes_equal(name, bytes_of_text(".")) && !(up && absolute)) {
            depth += !up;
            result[size++] = '/';
            memcpy(result + size, name.data, name.size);
            size += name.size;
        }
        path += name.size;
    }
    result[size] = '\0';
    return !size ? (absolute ? "/" : ".") : result + !absolute;
}

const char *path_expand(struct arena *arena, const char *path)
{
    /* Dockerfiles and systemd unit files do not expand the tilde, so the program must. */
    const char *home = secure_getenv("HOME");
    if (text_after(path, "~/") && !text_is_empty(home))
        path = arena_format(arena, "%s%s", home, path + 1);
    return *path ? path_absolute(arena, path) : "";
}

const char *path_of_user(struct arena *arena, const char *variable, const char *name)
{
    const char *named = secure_getenv(variable);
    const char *home = secure_getenv("HOME");
    if (named && named[0] == '/')
        return named;
    return home && home[0] == '/' ? arena_format(arena, "%s/%s", home, name) : NULL;
}

bool folders_make(const char *folder, unsigned mode)
{
    char path[PATH_MAX];
    int cause = 0;
    snprintf(path, sizeof path, "%s/", folder);
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(path, mode) != 0 && errno != EEXIST && access(path, F_OK) != 0 && !cause)
            cause = errno;
        *slash = '/';
    }
    errno = cause;
    return !cause;
}

struct texts text_split(struct arena *arena, const char *list, const char *separators)
{
    struct texts parts = {0};
    while (list && *(list += strspn(list, separators))) {
        size_t length = strcspn(list, separators);
        LIST_PUSH(arena, &parts, (const char *)arena_copy(arena, bytes_of(list, length)).data);
        list += length;
    }
    return parts;
}

const char *executable_in(struct arena *arena, const char *folder, const char *name)
{
    const char *path = arena_format(arena, "%s/%s", folder, name);
    struct stat status;
    bool runs = stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
    return runs ? path : NULL;
}

const char *path_search(struct arena *arena, const char *name)
{
    struct texts folders = text_split(arena, secure_getenv("PATH"), ":");
    const char *found = NULL;
    LIST_EACH (folder, &folders)
        if (!found && **folder == '/')
            found = executable_in(arena, *folder, name);
    return found;
}

const char *working_folder_alias(struct arena *arena, const char *folder)
{
    const char *spelled = secure_getenv("PWD");
    bool is_alias =
        spelled && !text_equal(spelled, folder) && text_equal(path_resolve(arena, spelled), folder);
    return is_alias ? spelled : NULL;
}
