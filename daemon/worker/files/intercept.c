#include "daemon/worker/files/intercept.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Defines our_NAME, and exports it as NAME. The different C name avoids a conflict with the C
 * library's headers. */
#define REPLACE(type, name, ...)                                                                   \
    __attribute__((visibility("default"))) type our_##name(__VA_ARGS__) __asm__(#name);            \
    type our_##name(__VA_ARGS__)

#define TEMPORARY_PREFIX "/tmp/edg"

#define REAL(name) ((__typeof__(&our_##name))dlsym(RTLD_NEXT, #name))

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct vfs *current_vfs; /* Changes only while the compiler is not running. */
static int pch_fd = -1;

void intercept_start(struct vfs *vfs)
{
    current_vfs = vfs;
}

void intercept_stop(void)
{
    current_vfs = NULL;
}

void intercept_set_pch_fd(int fd)
{
    pch_fd = fd;
}

static bool is_pch_path(const char *path)
{
    return pch_fd >= 0 && text_equal(path, PRECOMPILED_PATH);
}

static bool is_temporary(const char *path)
{
    char name[sizeof TEMPORARY_PREFIX + 32];
    snprintf(name, sizeof name, TEMPORARY_PREFIX "0_%d", (int)getpid());
    return pch_fd >= 0 && (text_equal(path, name) || text_equal(path, TEMPORARY_PREFIX ".XXXXXX"));
}

static FILE *scratch_open(const char *path, const char *mode)
{
    int fd = is_pch_path(path) ? dup(pch_fd) : memfd_create("scratch", MFD_CLOEXEC);
    return fd >= 0 && lseek(fd, 0, SEEK_SET) == 0 ? fdopen(fd, mode) : NULL;
}

static bool is_covered(const char *path)
{
    return current_vfs && vfs_covers(current_vfs, path);
}

static const struct file_reply *path_lookup(const char *path, bool opening)
{
    pthread_mutex_lock(&lock);
    const struct file_reply *file_reply = vfs_lookup(current_vfs, path, opening);
    pthread_mutex_unlock(&lock);
    return file_reply;
}

/* Handles the calls that no known NVRTC makes on a header. If the vfs covers the path, both the
 * call and the compile fail. */
static bool is_refused(const char *call, const char *path)
{
    if (!is_covered(path))
        return false;
    pthread_mutex_lock(&lock);
    vfs_refuse(current_vfs, call, path);
    pthread_mutex_unlock(&lock);
    errno = ENOENT;
    return true;
}

static int disk_stat(int folder, const char *path, struct stat *status, int flags)
{
    return (int)syscall(SYS_newfstatat, folder, path, status, flags);
}

/* File times stay zero. Otherwise they would reach the debug information, and no key covers
 * them. */
static int path_stat(const char *path, struct stat *status)
{
    if (!is_covered(path))
        return disk_stat(AT_FDCWD, path, status, 0);
    if (is_pch_path(path))
        return disk_stat(pch_fd, "", status, AT_EMPTY_PATH);
    const struct file_reply *file_reply = is_temporary(path) ? NULL : path_lookup(path, false);
    if (!file_reply || file_reply->kind == PATH_ABSENT) {
        errno = ENOENT;
        return -1;
    }
    *status = (struct stat){
        .st_dev = file_reply->device,
        .st_ino = file_reply->inode,
        .st_mode = file_reply->kind == PATH_FOLDER ? S_IFDIR | 0555 : S_IFREG | 0444,
        .st_nlink = 1,
        .st_size = (off_t)file_reply->content.size,
    };
    return 0;
}

/* Uses a real descriptor and not fmemopen, because the compiler may call fileno. */
static FILE *stream_open(const char *path, struct bytes content)
{
    int fd = memfd_create("header", MFD_CLOEXEC);
    bool filled = fd >= 0 && pwrite(fd, content.data, content.size, 0) == (ssize_t)content.size;
    FILE *stream = filled ? fdopen(fd, "r") : NULL;
    if (!stream) {
        /* Without this error, the compiler would treat the file as absent, and the manifest would
         * be wrong. */
        error_set(&current_vfs->error, STATUS_IO, "cannot hand %s to the compiler: %s", path,
                  error_describe(errno));
        if (fd >= 0)
            close(fd);
    }
    return stream;
}

/* Even a compile that sees the real disk must not wait on a pipe, or read a device forever. */
static bool is_special_file_read(const char *path, const char *mode)
{
    struct stat status;
    bool special = current_vfs && *mode == 'r' && disk_stat(AT_FDCWD, path, &status, 0) == 0 &&
                   !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode);
    if (special)
        errno = EACCES;
    return special;
}

REPLACE(FILE *, fopen, const char *path, const char *mode)
{
    if (!is_covered(path))
        return is_special_file_read(path, mode) ? NULL : REAL(fopen)(path, mode);
    if (is_pch_path(path) || is_temporary(path))
        return scratch_open(path, mode);
    if (strpbrk(mode, "wa+") && is_refused("fopen, to write,", path))
        return NULL;

    const struct file_reply *file_reply = path_lookup(path, true);
    if (file_reply->kind == PATH_FILE)
        return stream_open(path, file_reply->content);
    if (file_reply->kind == PATH_FOLDER)
        return REAL(fopen)("/", "re"); /* As on disk, a folder opens but cannot be read. */
    errno = file_reply->kind == PATH_ABSENT ? ENOENT : EACCES;
    return NULL;
}

REPLACE(FILE *, fopen64, const char *path, const char *mode)
{
    return our_fopen(path, mode);
}

REPLACE(char *, getcwd, char *buffer, size_t size)
{
    if (!current_vfs)
        return REAL(getcwd)(buffer, size);
    const char *folder = vfs_folder(current_vfs);
    if (!buffer)
        return strdup(folder);
    errno = ERANGE;
    return strlen(folder) < size ? memcpy(buffer, folder, strlen(folder) + 1) : NULL;
}

static int path_lstat(const char *path, struct stat *status)
{
    return is_refused("lstat", path) ? -1 : disk_stat(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);
}

static int path_open(int folder, const char *path, int flags, va_list rest)
{
    bool creates = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE;
    mode_t mode = creates ? va_arg(rest, mode_t) : 0;
    return is_refused("open", path) ? -1 : (int)syscall(SYS_openat, folder, path, flags, mode);
}

/* Each of these functions has a "64" variant for large files. Before glibc 2.33, the stat functions
 * had other names. */
#define REPLACE_STAT(name, old_name, function)                                                     \
    REPLACE(int, name, const char *path, struct stat *status)                                      \
    {                                                                                              \
        return function(path, status);                                                             \
    }                                                                                              \
    REPLACE(int, old_name, int version, const char *path, struct stat *status)                     \
    {                                                                                              \
        (void)version;                                                                             \
        return function(path, status);                                                             \
    }

#define REPLACE_OPEN(name, folder, ...)                                                            \
    REPLACE(int, name, __VA_ARGS__, int flags, ...)                                                \
    {                                                                                              \
        va_list rest;                                                                              \
        va_start(rest, flags);                                                                     \
        int fd = path_open(folder, path, flags, rest);                                             \
        va_end(rest);                                                                              \
        return fd;                                                                                 \
    }

REPLACE_STAT(stat, __xstat, path_stat)
REPLACE_STAT(stat64, __xstat64, path_stat)
REPLACE_STAT(lstat, __lxstat, path_lstat)
REPLACE_STAT(lstat64, __lxstat64, path_lstat)
REPLACE_OPEN(open, AT_FDCWD, const char *path)
REPLACE_OPEN(open64, AT_FDCWD, const char *path)
REPLACE_OPEN(openat, folder, int folder, const char *path)
REPLACE_OPEN(openat64, folder, int folder, const char *path)

REPLACE(int, fstatat, int folder, const char *path, struct stat *status, int flags)
{
    return *path && is_refused("fstatat", path) ? -1 : disk_stat(folder, path, status, flags);
}

REPLACE(int, mkstemp, char *pattern)
{
    if (is_temporary(pattern))
        return memfd_create("scratch", MFD_CLOEXEC);
    return is_refused("mkstemp", pattern) ? -1 : REAL(mkstemp)(pattern);
}

REPLACE(int, unlink, const char *path)
{
    if (is_pch_path(path) || is_temporary(path))
        return 0;
    return is_refused("unlink", path) ? -1 : REAL(unlink)(path);
}

REPLACE(int, remove, const char *path)
{
    return our_unlink(path);
}

REPLACE(int, access, const char *path, int mode)
{
    return is_refused("access", path) ? -1 : REAL(access)(path, mode);
}

REPLACE(char *, realpath, const char *path, char *resolved)
{
    /* Before glibc 2.36, dlsym gives a version of this function that cannot allocate. */
    char room[PATH_MAX];
    if (is_refused("realpath", path) || !REAL(realpath)(path, resolved ? resolved : room))
        return NULL;
    return resolved ? resolved : strdup(room);
}

REPLACE(ssize_t, readlink, const char *path, char *target, size_t size)
{
    return is_refused("readlink", path) ? -1 : REAL(readlink)(path, target, size);
}

REPLACE(DIR *, opendir, const char *path)
{
    return is_refused("opendir", path) ? NULL : REAL(opendir)(path);
}
