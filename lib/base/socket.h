/* Opens the Unix sockets over which clients and the daemon talk, and identifies a socket's peer. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/text.h"

#include <sys/types.h>

/* These functions return a non-blocking, close-on-exec socket, or -1 with errno set. The path may
 * be too long for a sockaddr_un. */
int socket_connect_to(const char *path);
int socket_listen(const char *path);

/* Moves `fd` above descriptor 2 if necessary, and returns the descriptor to use. An application may
 * have closed its standard descriptors and still write to their numbers. */
int descriptor_raise(int fd);

bool socket_peer(int fd, uid_t *uid, pid_t *pid);

#define SOCKET_MAX_FILES 2

/* These functions never wait. socket_send_files returns true if all of the bytes were sent. */
bool socket_send_files(int fd, struct bytes bytes, const int *files, size_t count);

/* Returns as recv does. It sets each of the `count` files to a new descriptor, or to -1. */
ssize_t socket_receive_files(int fd, void *data, size_t size, int *files, size_t count);
