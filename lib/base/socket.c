#include "lib/base/socket.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define BACKLOG 4096

static void close_keeping_errno(int fd)
{
    int saved = errno;
    if (fd >= 0)
        close(fd);
    errno = saved;
}

/* A path that is too long for the address is reached through a descriptor of its folder. The caller
 * closes that descriptor, `*folder_fd`. */
static bool address_fill(struct sockaddr_un *address, const char *path, int *folder_fd)
{
    const size_t room = sizeof address->sun_path;
    if ((size_t)snprintf(address->sun_path, room, "%s", path) < room)
        return true;

    const char *name = text_base_name(path);
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s", (int)(name - path), path);
    *folder_fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (*folder_fd < 0)
        return false;
    errno = ENAMETOOLONG;
    return (size_t)snprintf(address->sun_path, room, "/proc/self/fd/%d/%s", *folder_fd, name) <
           room;
}

static int socket_open(const char *path, bool listening)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const struct sockaddr *generic = (const struct sockaddr *)&address;
    int folder_fd = -1;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    bool ready = fd >= 0 && address_fill(&address, path, &folder_fd);
    if (ready && listening)
        ready = bind(fd, generic, sizeof address) == 0 && listen(fd, BACKLOG) == 0;
    else if (ready)
        ready = connect(fd, generic, sizeof address) == 0;

    close_keeping_errno(folder_fd);
    if (!ready)
        close_keeping_errno(fd);
    return ready ? fd : -1;
}

int descriptor_raise(int fd)
{
    int raised =
        fd >= 0 && fd <= STDERR_FILENO ? fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1) : -1;
    if (raised < 0)
        return fd;
    close(fd);
    return raised;
}

int socket_connect_to(const char *path)
{
    return descriptor_raise(socket_open(path, false));
}

int socket_listen(const char *path)
{
    return socket_open(path, true);
}

bool socket_peer(int fd, uid_t *uid, pid_t *pid)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0)
        return false;
    *uid = peer.uid;
    *pid = peer.pid;
    return true;
}

union files_control {
    struct cmsghdr head;
    char bytes[CMSG_SPACE(SOCKET_MAX_FILES * sizeof(int))];
};

bool socket_send_files(int fd, struct bytes bytes, const int *files, size_t count)
{
    union files_control control = {.bytes = {0}};
    control.head = (struct cmsghdr){.cmsg_len = CMSG_LEN(count * sizeof *files),
                                    .cmsg_level = SOL_SOCKET,
                                    .cmsg_type = SCM_RIGHTS};
    memcpy(control.bytes + CMSG_LEN(0), files, count * sizeof *files);
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)bytes.data, bytes.size},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_SPACE(count * sizeof *files)};
    return sendmsg(fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL) == (ssize_t)bytes.size;
}

ssize_t socket_receive_files(int fd, void *data, size_t size, int *files, size_t count)
{
    union files_control control = {.bytes = {0}};
    struct msghdr message = {.msg_iov = &(struct iovec){data, size},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_LEN(count * sizeof *files)};
    ssize_t received = recvmsg(fd, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    memset(files, -1, count * sizeof *files);
    if (received > 0 && message.msg_controllen && control.head.cmsg_type == SCM_RIGHTS)
        memcpy(files, control.bytes + CMSG_LEN(0), control.head.cmsg_len - CMSG_LEN(0));
    return received;
}
