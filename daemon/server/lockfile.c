#include "daemon/server/lockfile.h"

#include "daemon/log.h"
#include "lib/base/clock.h"
#include "lib/base/path.h"
#include "lib/base/socket.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#define LOCK_NAME "lock"
#define LOG_NAME "daemon.log"
#define HANDOVER_MICROSECONDS (4 * SECOND)

static bool folder_open(struct lockfile *lockfile, struct error *error)
{
    folders_make(lockfile->folder, 0700);
    int made_errno = errno;
    struct stat status;
    lockfile->folder_fd = open(lockfile->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lockfile->folder_fd < 0 || fstat(lockfile->folder_fd, &status) != 0)
        return FAIL(error, STATUS_IO, "cannot use %s: %s; set KCACHE_DIR to a folder of your own",
                    lockfile->folder, error_describe(errno == ENOENT ? made_errno : errno));
    if (status.st_uid != geteuid() && status.st_uid != 0)
        return FAIL(error, STATUS_IO,
                    "%s belongs to another user; set KCACHE_DIR to a folder of your own",
                    lockfile->folder);

    lockfile->lock_fd =
        openat(lockfile->folder_fd, LOCK_NAME, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (lockfile->lock_fd < 0 || fstat(lockfile->lock_fd, &status) != 0)
        return FAIL(error, STATUS_IO,
                    "cannot write in %s: %s; set KCACHE_DIR to a folder of your own",
                    lockfile->folder, error_describe(errno));
    return status.st_uid == geteuid() ||
           FAIL(error, STATUS_IO, "the store in %s is another user's; set KCACHE_DIR to your own",
                lockfile->folder);
}

static bool is_served(const char *socket)
{
    int fd = socket_connect_to(socket);
    if (fd >= 0)
        close(fd);
    return fd >= 0 || errno == EAGAIN;
}

enum claim lockfile_claim(struct lockfile *lockfile, struct error *error)
{
    const char *folder = lockfile->folder;
    const char *socket = lockfile->socket;
    if (!folder_open(lockfile, error))
        return CLAIM_FAILED;

    uint64_t deadline = clock_microseconds() + HANDOVER_MICROSECONDS;
    while (flock(lockfile->lock_fd, LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK) {
            error_set(error, STATUS_IO, "cannot lock %s/" LOCK_NAME ": %s", folder,
                      error_describe(errno));
            return CLAIM_FAILED;
        }
        error_set(error, STATUS_DAEMON, "another kcached is using %s; `kcache stop` ends it",
                  folder);
        if (!lockfile->activated && is_served(socket))
            return CLAIM_TAKEN;
        if (clock_microseconds() > deadline)
            return CLAIM_FAILED;
        usleep(2000);
    }
    if (lockfile->activated || !is_served(socket))
        return CLAIM_OURS;
    error_set(error, STATUS_DAEMON, "another program is listening on %s", socket);
    return CLAIM_TAKEN;
}

void lockfile_take_log(const struct lockfile *lockfile)
{
    int fd = openat(lockfile->folder_fd, LOG_NAME,
                    O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);
    struct stat status;
    if (fd >= 0 && fstat(fd, &status) == 0 && status.st_uid == geteuid())
        log_take_file(fd);
    if (fd >= 0)
        close(fd);
}

int lockfile_listen(struct lockfile *lockfile, struct error *error)
{
    struct stat left;
    if (lstat(lockfile->socket, &left) == 0 && (S_ISSOCK(left.st_mode) || left.st_size == 0))
        unlink(lockfile->socket);
    if (lockfile->is_public) {
        mode_t mask = umask(0022);
        struct arena arena = {0};
        folders_make(path_folder(&arena, lockfile->socket), 0755);
        arena_release(&arena);
        umask(mask);
    }
    int fd = socket_listen(lockfile->socket);
    if (fd >= 0 && (!lockfile->is_public || chmod(lockfile->socket, 0666) == 0) &&
        stat(lockfile->socket, &lockfile->socket_status) == 0)
        return fd;
    error_set(error, STATUS_IO, "cannot listen on %s: %s", lockfile->socket, error_describe(errno));
    return -1;
}

static bool socket_is_ours(const struct lockfile *lockfile)
{
    struct stat status;
    return stat(lockfile->socket, &status) == 0 &&
           status.st_dev == lockfile->socket_status.st_dev &&
           status.st_ino == lockfile->socket_status.st_ino;
}

bool lockfile_is_intact(const struct lockfile *lockfile)
{
    struct stat lock;
    return (lockfile->activated || socket_is_ours(lockfile)) &&
           fstat(lockfile->lock_fd, &lock) == 0 && lock.st_nlink > 0;
}

void lockfile_remove_socket(const struct lockfile *lockfile)
{
    if (!lockfile->activated && socket_is_ours(lockfile))
        unlink(lockfile->socket);
}
