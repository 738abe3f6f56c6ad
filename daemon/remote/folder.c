/* Implements remote storage in a folder. A lock is a file that is created exclusively, because
 * cluster file systems support flock badly or not at all. */
#include "daemon/remote/storage.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/size.h"
#include "proto/remote_config.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <poll.h>
#include <sys/param.h>
#include <unistd.h>

/* A lock is held for one read and one write. If it stays this long, its holder has died. */
#define STALE_LOCK_MILLISECONDS 2000
#define LOCK_POLL_MILLISECONDS 5
#define READ_STEP_BYTES (256 * KIB)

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

/* Reads in steps, so that a large object on a slow share does not time out. Fails with errno set.
 */
static bool object_read(struct storage *storage, struct arena *arena, const char *path,
                        size_t limit, struct bytes *content)
{
    struct stat status;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool ok = fd >= 0 && fstat(fd, &status) == 0;
    if (ok && (!S_ISREG(status.st_mode) || (uint64_t)status.st_size > limit)) {
        errno = EFBIG;
        ok = false;
    }
    size_t size = ok ? (size_t)status.st_size : 0;
    uint8_t *data = arena_reserve(arena, size + 1);
    *content = bytes_of(data, 0);
    for (ssize_t step = 1; ok && step && content->size < size; storage_progress(storage, 0)) {
        step = read(fd, data + content->size, MIN(size - content->size, READ_STEP_BYTES));
        ok = step >= 0;
        content->size += ok ? (size_t)step : 0;
    }
    int cause = errno;
    if (fd >= 0)
        close(fd);
    errno = cause;
    return ok;
}

static bool folder_get(struct storage *storage, struct arena *arena, const char *name, size_t limit,
                       struct stored_object *object, struct error *error)
{
    const char *path = arena_format(arena, "%s/%s", storage->remote->address, name);
    *object = (struct stored_object){0};
    if (!object_path_check(storage, arena, name, error))
        return false;
    object->exists = object_read(storage, arena, path, limit, &object->content);
    storage->received += object->content.size;
    if (object->exists)
        return true;
    /* ESTALE means that another host has just replaced the file. */
    bool is_absent = errno == ENOENT || errno == ENOTDIR || errno == ESTALE;
    error_set(error,
              is_absent        ? STATUS_NOT_FOUND
              : errno == EFBIG ? STATUS_INVALID
                               : STATUS_IO,
              "cannot read %s: %s", path, error_describe(errno));
    object->content.size = 0;
    if (storage->remote->read_only && access(storage->remote->address, F_OK) != 0)
        error_set(error, STATUS_IO, "cannot use %s: %s", storage->remote->address,
                  error_describe(errno));
    return false;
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
    for (uint64_t stale_at = 0, holder = 0;;) {
        int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        if (fd >= 0)
            return close(fd) == 0;
        if (errno != EEXIST)
            return false;
        struct stat status;
        uint64_t stamp = stat(path, &status) == 0 ? file_stat_hash(&status) : 0;
        if (!stale_at || stamp != holder)
            stale_at = deadline_after(STALE_LOCK_MILLISECONDS);
        holder = stamp;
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

/* Removes the object if `content` is NULL. */
static bool object_change(struct storage *storage, struct arena *arena, const char *name,
                          const struct bytes *content, const struct stored_object *expected,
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
        folder_get(storage, arena, name, expected->content.size + MIB, &now, error);
    bool changed = expected && !stored_objects_equal(&now, expected)
                       ? FAIL(error, STATUS_RETRY, "%s has changed", path)
                   : content
                       ? file_replace(path, *content, mode) || write_error_raise(storage, error)
                       : unlink(path) == 0 || errno == ENOENT || write_error_raise(storage, error);
    if (expected)
        unlink(lock);
    return changed;
}

static bool folder_put(struct storage *storage, struct arena *arena, const char *name,
                       struct bytes content, const struct stored_object *expected,
                       struct error *error)
{
    storage->sent += content.size;
    return object_change(storage, arena, name, &content, expected, error);
}

static bool folder_remove(struct storage *storage, struct arena *arena, const char *name,
                          const struct stored_object *expected, struct error *error)
{
    return object_change(storage, arena, name, NULL, expected, error);
}

/* No link is followed, so nothing outside the remote is listed. */
static bool folder_list(struct storage *storage, struct arena *arena,
                        struct listed_objects *objects, struct error *error)
{
    const char *root = storage->remote->address;
    char *const tops[] = {(char *)arena_format(arena, "%s/" STORAGE_FOLDER, root), NULL};
    size_t skipped = strlen(root) + strlen("/");
    FTS *walk = access(root, F_OK) == 0 ? fts_open(tops, FTS_PHYSICAL | FTS_NOCHDIR, NULL) : NULL;
    int cause = walk ? 0 : errno;
    for (const FTSENT *each; !cause && (each = fts_read(walk));) {
        if (each->fts_info == FTS_F)
            LIST_PUSH(arena, objects,
                      {path_normalize(arena, each->fts_path + skipped),
                       (uint64_t)each->fts_statp->st_size,
                       microseconds_of(each->fts_statp->st_mtim)});
        else if (each->fts_info == FTS_DNR || each->fts_info == FTS_ERR || each->fts_info == FTS_NS)
            cause = each->fts_errno == ENOENT ? 0 : each->fts_errno;
    }
    if (walk)
        fts_close(walk);
    return !cause || FAIL(error, STATUS_IO, "cannot list %s: %s", root, error_describe(cause));
}

struct storage folder_storage(const struct remote_config *remote)
{
    umask(0);
    return (struct storage){folder_get, folder_put, folder_remove, folder_list, remote};
}
