/* Replaces the C library's functions that take a path. Each one follows the log's redirections,
 * does the real call, and records it. A test compares the result with strace's. */
#include "lib/base/text.h"
#include "tools/trace/recorder.h"

#include <alloca.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The room lasts until the function that uses this returns. */
#define REDIRECTED(path) recorder_redirect(path, alloca(TRACE_PATH_BYTES))

static int path_open(int folder, const char *path, int flags, mode_t mode)
{
    char room[TRACE_PATH_BYTES];
    const char *real = recorder_redirect(path, room);
    bool writes = (flags & O_ACCMODE) != O_RDONLY || (flags & O_CREAT);
    if (!(writes ? recorder_permits_write : recorder_permits_read)(folder, real))
        return -1;
    int fd = (int)syscall(SYS_openat, folder, real, flags, mode);
    recorder_add_call(writes ? TRACE_WRITE : TRACE_READ, folder, path, fd < 0, fd);
    return fd;
}

#define REPLACE_OPEN(name, checked_name, folder, ...)                                              \
    REPLACE(int, name, __VA_ARGS__, int flags, ...)                                                \
    {                                                                                              \
        va_list rest;                                                                              \
        va_start(rest, flags);                                                                     \
        bool creates = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE;                      \
        mode_t mode = creates ? va_arg(rest, mode_t) : 0;                                          \
        va_end(rest);                                                                              \
        return path_open(folder, path, flags, mode);                                               \
    }                                                                                              \
    REPLACE(int, checked_name, __VA_ARGS__, int flags)                                             \
    {                                                                                              \
        return path_open(folder, path, flags, 0);                                                  \
    }

REPLACE_OPEN(open, __open_2, AT_FDCWD, const char *path)
REPLACE_OPEN(open64, __open64_2, AT_FDCWD, const char *path)
REPLACE_OPEN(openat, __openat_2, folder, int folder, const char *path)
REPLACE_OPEN(openat64, __openat64_2, folder, int folder, const char *path)

static bool stream_is_permitted(const char *path, const char *mode)
{
    return (strpbrk(mode, "wa+") ? recorder_permits_write
                                 : recorder_permits_read)(AT_FDCWD, REDIRECTED(path));
}

static FILE *stream_record(FILE *stream, const char *path, const char *mode)
{
    recorder_add_call(strpbrk(mode, "wa+") ? TRACE_WRITE : TRACE_READ, AT_FDCWD, path, !stream,
                      stream ? fileno(stream) : -1);
    return stream;
}

#define REPLACE_STREAMS(open_name, reopen_name, create_name)                                       \
    REPLACE(FILE *, open_name, const char *path, const char *mode)                                 \
    {                                                                                              \
        if (!stream_is_permitted(path, mode))                                                      \
            return NULL;                                                                           \
        return stream_record(NEXT(open_name)(REDIRECTED(path), mode), path, mode);                 \
    }                                                                                              \
    REPLACE(FILE *, reopen_name, const char *path, const char *mode, FILE *stream)                 \
    {                                                                                              \
        if (!stream_is_permitted(path, mode))                                                      \
            return NULL;                                                                           \
        return stream_record(NEXT(reopen_name)(REDIRECTED(path), mode, stream), path, mode);       \
    }                                                                                              \
    REPLACE(int, create_name, const char *path, mode_t mode)                                       \
    {                                                                                              \
        return path_open(AT_FDCWD, path, O_WRONLY | O_CREAT | O_TRUNC, mode);                      \
    }

REPLACE_STREAMS(fopen, freopen, creat)
REPLACE_STREAMS(fopen64, freopen64, creat64)

static int probe_record(int result, int folder, const char *path)
{
    recorder_add_call(TRACE_PROBE, folder, path, result < 0, -1);
    return result;
}

/* Each of these has a twin for large files, and had another name before glibc 2.33. */
#define REPLACE_STAT(name, old_name, folder, flags, ...)                                           \
    REPLACE(int, name, __VA_ARGS__)                                                                \
    {                                                                                              \
        return probe_record(recorder_stat(folder, REDIRECTED(path), status, flags), folder, path); \
    }                                                                                              \
    REPLACE(int, old_name, int version, __VA_ARGS__)                                               \
    {                                                                                              \
        (void)version;                                                                             \
        return probe_record(recorder_stat(folder, REDIRECTED(path), status, flags), folder, path); \
    }

REPLACE_STAT(stat, __xstat, AT_FDCWD, 0, const char *path, struct stat *status)
REPLACE_STAT(stat64, __xstat64, AT_FDCWD, 0, const char *path, struct stat *status)
REPLACE_STAT(lstat, __lxstat, AT_FDCWD, AT_SYMLINK_NOFOLLOW, const char *path, struct stat *status)
REPLACE_STAT(lstat64, __lxstat64, AT_FDCWD, AT_SYMLINK_NOFOLLOW, const char *path,
             struct stat *status)
REPLACE_STAT(fstatat, __fxstatat, folder, flags, int folder, const char *path, struct stat *status,
             int flags)
REPLACE_STAT(fstatat64, __fxstatat64, folder, flags, int folder, const char *path,
             struct stat *status, int flags)

REPLACE(int, statx, int folder, const char *path, int flags, unsigned mask, struct statx *status)
{
    return probe_record(NEXT(statx)(folder, REDIRECTED(path), flags, mask, status), folder, path);
}

REPLACE(int, faccessat, int folder, const char *path, int mode, int flags)
{
    return probe_record(NEXT(faccessat)(folder, REDIRECTED(path), mode, flags), folder, path);
}

#define REPLACE_ACCESS(name)                                                                       \
    REPLACE(int, name, const char *path, int mode)                                                 \
    {                                                                                              \
        return probe_record(NEXT(name)(REDIRECTED(path), mode), AT_FDCWD, path);                   \
    }

REPLACE_ACCESS(access)
REPLACE_ACCESS(eaccess)
REPLACE_ACCESS(euidaccess)

/* A redirected path claims to be its own real path, and to be no link. */
REPLACE(char *, realpath, const char *path, char *resolved)
{
    if (REDIRECTED(path) == path) {
        char *result = NEXT(realpath)(path, resolved);
        if (result)
            recorder_add_resolved(path, result);
        probe_record(result ? 0 : -1, AT_FDCWD, path);
        return result;
    }
    if (our_access(path, F_OK) != 0)
        return NULL;
    return resolved ? memcpy(resolved, path, strlen(path) + 1) : strdup(path);
}

REPLACE(ssize_t, readlink, const char *path, char *target, size_t size)
{
    if (REDIRECTED(path) != path) {
        if (our_access(path, F_OK) == 0)
            errno = EINVAL;
        return -1;
    }
    int length = probe_record((int)NEXT(readlink)(path, target, size), AT_FDCWD, path);
    if (length >= 0)
        our_realpath(path, alloca(PATH_MAX));
    return length;
}

REPLACE(char *, __realpath_chk, const char *path, char *resolved, size_t size)
{
    (void)size;
    return our_realpath(path, resolved);
}

REPLACE(char *, canonicalize_file_name, const char *path)
{
    return our_realpath(path, NULL);
}

REPLACE(DIR *, opendir, const char *path)
{
    DIR *listing = NEXT(opendir)(REDIRECTED(path));
    recorder_add_call(listing ? TRACE_LIST : TRACE_PROBE, AT_FDCWD, path, !listing, -1);
    return listing;
}

static int file_move(const char *from, const char *to)
{
    int in = (int)syscall(SYS_openat, AT_FDCWD, from, O_RDONLY | O_CLOEXEC);
    struct stat status = {0};
    recorder_stat(in, "", &status, AT_EMPTY_PATH);
    int out = (int)syscall(SYS_openat, AT_FDCWD, to, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC,
                           status.st_mode & ACCESSPERMS);
    ssize_t copied = 1;
    while (copied > 0)
        copied = sendfile(out, in, NULL, INT_MAX);
    close(in);
    return close(out) == 0 && copied == 0 ? unlink(from) : -1;
}

/* clang renames a file that it wrote beside its output. The output's real place may be on another
 * file system. */
REPLACE(int, rename, const char *from, const char *to)
{
    const char *real = REDIRECTED(to);
    if (!recorder_permits_write(AT_FDCWD, real))
        return -1;
    int result = NEXT(rename)(from, real);
    if (result != 0 && errno == EXDEV && real != to)
        result = file_move(from, real);
    recorder_add_call(TRACE_WRITE, AT_FDCWD, to, result != 0, -1);
    return result;
}

REPLACE(int, chmod, const char *path, mode_t mode)
{
    return NEXT(chmod)(REDIRECTED(path), mode);
}

/* kcache reads nvcc's preprocessed sources and its PTX afterwards, to see which paths they hold. */
static bool is_kept(const char *path)
{
    const struct trace_log *log = recorder_log();
    return log && text_after(path, log->temporary) &&
           (text_ends_with(path, ".ii") || text_ends_with(path, ".ptx"));
}

REPLACE(int, unlink, const char *path)
{
    return is_kept(path) || recorder_must_leave(path) ? 0 : NEXT(unlink)(path);
}

REPLACE(int, remove, const char *path)
{
    return is_kept(path) || recorder_must_leave(path) ? 0 : NEXT(remove)(path);
}

REPLACE(int, mkdir, const char *path, mode_t mode)
{
    int result = NEXT(mkdir)(path, mode);
    recorder_add_call(TRACE_WRITE, AT_FDCWD, path, result != 0, -1);
    return result;
}

/* After this, a relative path in the log would be relative to an unknown folder. */
REPLACE(int, chdir, const char *path)
{
    recorder_add(TRACE_UNSUPPORTED, "chdir", true);
    return NEXT(chdir)(REDIRECTED(path));
}

REPLACE(int, fchdir, int fd)
{
    recorder_add(TRACE_UNSUPPORTED, "fchdir", true);
    return NEXT(fchdir)(fd);
}
