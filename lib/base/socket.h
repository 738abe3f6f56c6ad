/* Where a daemon listens, and how either side reaches that socket. */
#pragma once

#include "lib/base/arena.h"

#include <sys/types.h>

/* Each returns a non-blocking, close-on-exec socket, or -1 with errno set. The path may be longer
 * than a socket address holds. */
int socket_connect_to(const char *path);
int socket_listen(const char *path);

/* An application may have closed its standard descriptors, and go on writing to their numbers.
 * Returns `fd`, or a replacement for it above those. */
int descriptor_raise(int fd);

bool socket_peer(int fd, uid_t *uid, pid_t *pid);
