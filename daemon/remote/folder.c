/* Implements remote storage in a folder. A lock is a file that is created exclusively, because
 * cluster file systems support flock badly or not at all. */
#include "daemon/remote/storage.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "proto/remote_config.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

/* A lock is held for one read and one write. If it stays this long, its holder has died. */
#define STALE_LOCK_MILLISECONDS 2000
#define LOCK_POLL_MILLISECONDS 5

/* Checks the object, and each folder between the root and the object. */
static bool object_path_check(const struct storage *storage, struct arena *arena, const char *name,
                              struct error *error)
{
    for (const char *end = name; *end;) {
        end += 1 + strcspn(end + 1, "/");
        const char *path =
            arena_format(arena, "%s/%.*s", storage->remote->address, (int)(end - name), name);
        if (!remote_path_check(storage->remote, path, error))
            return false;
    }
    return true;
}

static bool folder_get(struct storage *storage, struct arena *arena, const char *name, size_t limit,
                       struct stored_object *object, struct error *error)
{
    struct loaded_file file;
    *object = (struct stored_object){0};
    if (!object_path_check(storage, arena, name, error))
        return false;
    if (file_load(arena, arena_format(arena, "%s/%s", storage->remote->address, name), limit, NULL,
                  &file, error))
        *object = (struct stored_object){true, file.content};
    else if (error->status == STATUS_LIMIT)
        error->status = STATUS_INVALID;
    else if (storage->remote->read_only && access(storage->remote->address, F_OK) != 0)
        error_set(error, STATUS_IO, "cannot use %s: %s", storage->remote->address,
                  error_describe(errno));
    else if (errno == ESTALE) /* Another host has just replaced the file. */
        error->status = STATUS_NOT_FOUND;
    return object->exists;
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

static bool lock_take(const char *path, mode_t mode)
{
    for (uint64_t stale_at = deadline_after(STALE_LOCK_MILLISECONDS);;) {
        int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        if (fd >= 0)
            return close(fd) == 0;
        if (errno != EEXIST)
            return false;
        if (!milliseconds_until(stale_at)) {
            if (unlink(path) != 0 && errno != ENOENT)
                return false;
            stale_at = deadline_after(STALE_LOCK_MILLISECONDS);
        }
        poll(NULL, 0, LOCK_POLL_MILLISECONDS);
    }
}

static bool write_error_raise(const struct storage *storage, struct error *error)
{
    return FAIL(error, STATUS_IO, "cannot write to %s: %s", storage->remote->address,
                error_describe(errno));
}

static bool folder_put(struct storage *storage, struct arena *arena, const char *name,
                       struct bytes content, const struct stored_object *expected,
                       struct error *error)
{
    const char *path = arena_format(arena, "%s/%s", storage->remote->address, name);
    const char *lock = arena_format(arena, "%s.lock", path);
    mode_t mode;
    if (!object_path_check(storage, arena, name, error))
        return false;
    if (!object_folders_make(arena, storage->remote->address, name, &mode) ||
        (expected && !lock_take(lock, mode)))
        return write_error_raise(storage, error);
    struct stored_object now;
    if (expected)
        folder_get(storage, arena, name, expected->content.size + 1, &now, error);
    bool written = expected && !stored_objects_equal(&now, expected)
                       ? FAIL(error, STATUS_RETRY, "%s has changed", path)
                       : file_replace(path, content, mode) || write_error_raise(storage, error);
    if (expected)
        unlink(lock);
    return written;
}

struct storage folder_storage(const struct remote_config *remote)
{
    umask(0);
    return (struct storage){folder_get, folder_put, remote};
}
