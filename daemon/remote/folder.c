/* Implements remote storage in a folder. The code takes no file locks, because cluster file systems
 * support locks badly or not at all. */
#include "daemon/remote/storage.h"
#include "lib/base/file.h"
#include "lib/base/path.h"

#include <errno.h>
#include <unistd.h>

static bool folder_get(struct storage *storage, struct arena *arena, const char *name, size_t limit,
                       struct bytes *object, struct error *error)
{
    struct loaded_file file;
    bool read = file_load(arena, arena_format(arena, "%s/%s", storage->remote->address, name),
                          limit, NULL, &file, error);
    *object = file.content;
    if (!read && error->status == STATUS_LIMIT)
        error->status = STATUS_INVALID;
    else if (!read && storage->remote->read_only && access(storage->remote->address, F_OK) != 0)
        error_set(error, STATUS_IO, "cannot use %s: %s", storage->remote->address,
                  error_describe(errno));
    else if (!read && errno == ESTALE) /* Another host has just replaced the file. */
        error->status = STATUS_NOT_FOUND;
    return read;
}

/* Creates the folders for an object, and sets `mode` for its file. Both take their permissions from
 * the remote's root folder and ignore the umask. So anyone who may use the root may use everything
 * in it. A folder inherits its set-group-ID bit, because a hardened systemd unit may not set that.
 */
static bool object_folders_make(struct arena *arena, const char *root, const char *name,
                                mode_t *mode)
{
    struct stat status;
    if (!folders_make(root, 0700) || stat(root, &status) != 0)
        return false;
    *mode = status.st_mode & 0666;
    for (const char *slash = name; (slash = strchr(slash + 1, '/'));) {
        const char *folder = arena_format(arena, "%s/%.*s", root, (int)(slash - name), name);
        if (mkdir(folder, status.st_mode & 0777) != 0 && errno != EEXIST)
            return false;
    }
    return true;
}

static bool folder_put(struct storage *storage, struct arena *arena, const char *name,
                       struct bytes object, struct error *error)
{
    const char *path = arena_format(arena, "%s/%s", storage->remote->address, name);
    mode_t mode;
    return (object_folders_make(arena, storage->remote->address, name, &mode) &&
            file_replace(path, object, mode)) ||
           FAIL(error, STATUS_IO, "cannot write to %s: %s", storage->remote->address,
                error_describe(errno));
}

struct storage folder_storage(const struct remote_config *remote)
{
    umask(0);
    return (struct storage){folder_get, folder_put, remote};
}
