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

static bool folder_open(struct home *home, struct error *error)
{
    folders_make(home->folder, 0700);
    int made_errno = errno;
    struct stat status;
    home->folder_fd = open(home->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (home->folder_fd < 0 || fstat(home->folder_fd, &status) != 0)
        return FAIL(error, STATUS_IO, "cannot use %s: %s; set KCACHE_DIR to a folder of your own",
                    home->folder, error_describe(errno == ENOENT ? made_errno : errno));
    if (status.st_uid != geteuid() && status.st_uid != 0)
        return FAIL(error, STATUS_IO,
                    "%s belongs to another user; set KCACHE_DIR to a folder of your own",
                    home->folder);

    home->lock_fd =
        openat(home->folder_fd, LOCK_NAME, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (home->lock_fd < 0 || fstat(home->lock_fd, &status) != 0)
        return FAIL(error, STATUS_IO,
                    "cannot write in %s: %s; set KCACHE_DIR to a folder of your own", home->folder,
                    error_describe(errno));
    return status.st_uid == geteuid() ||
           FAIL(error, STATUS_IO, "the store in %s is another user's; set KCACHE_DIR to your own",
                home->folder);
}

static bool is_served(const char *socket)
{
    int fd = address_connect(socket);
    if (fd >= 0)
        close(fd);
    return fd >= 0 || errno == EAGAIN;
}

enum claim home_claim(struct home *home, struct error *error)
{
    const char *folder = home->folder;
    const char *socket = home->socket;
    if (!folder_open(home, error))
        return CLAIM_FAILED;

    uint64_t deadline = clock_microseconds() + HANDOVER_MICROSECONDS;
    while (flock(home->lock_fd, LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK) {
            error_set(error, STATUS_IO, "cannot lock %s/" LOCK_NAME ": %s", folder,
                      error_describe(errno));
            return CLAIM_FAILED;
        }
        error_set(error, STATUS_DAEMON, "another kcached is using %s; `kcache stop` ends it",
                  folder);
        if (!home->activated && is_served(socket))
            return CLAIM_TAKEN;
        if (clock_microseconds() > deadline)
            return CLAIM_FAILED;
        usleep(2000);
    }
    if (home->activated || !is_served(socket))
        return CLAIM_OURS;
    error_set(error, STATUS_DAEMON, "another program is listening on %s", socket);
    return CLAIM_TAKEN;
}

void home_take_log(const struct home *home)
{
    int fd = openat(home->folder_fd, LOG_NAME,
                    O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);
    struct stat status;
    if (fd >= 0 && fstat(fd, &status) == 0 && status.st_uid == geteuid())
        log_take_file(fd);
    if (fd >= 0)
        close(fd);
}

int home_listen(struct home *home, struct error *error)
{
    struct stat left;
    if (lstat(home->socket, &left) == 0 && (S_ISSOCK(left.st_mode) || left.st_size == 0))
        unlink(home->socket);
    if (home->is_public) {
        mode_t mask = umask(0022);
        struct arena arena = {0};
        folders_make(path_folder(&arena, home->socket), 0755);
        arena_release(&arena);
        umask(mask);
    }
    int fd = address_listen(home->socket);
    if (fd >= 0 && (!home->is_public || chmod(home->socket, 0666) == 0) &&
        stat(home->socket, &home->socket_status) == 0)
        return fd;
    error_set(error, STATUS_IO, "cannot listen on %s: %s", home->socket, error_describe(errno));
    return -1;
}

static bool socket_is_ours(const struct home *home)
{
    struct stat status;
    return stat(home->socket, &status) == 0 && status.st_dev == home->socket_status.st_dev &&
           status.st_ino == home->socket_status.st_ino;
}

bool home_is_intact(const struct home *home)
{
    struct stat lock;
    return (home->activated || socket_is_ours(home)) && fstat(home->lock_fd, &lock) == 0 &&
           lock.st_nlink > 0;
}

void home_remove_socket(const struct home *home)
{
    if (!home->activated && socket_is_ours(home))
        unlink(home->socket);
}
