/* Where a daemon listens, and how either side reaches that socket. */
#pragma once

#include "lib/base/arena.h"

#include <sys/types.h>

/* A program started by the library or the daemon finds its starter on this descriptor. */
#define STARTER_FD 3

/* Each returns a non-blocking, close-on-exec socket, or -1 with errno set. The path may be longer
 * than a socket address holds. */
int address_connect(const char *path);
int address_listen(const char *path);

/* An application may have closed its standard descriptors, and go on writing to their numbers.
 * Returns `fd`, or a replacement for it above those. */
int descriptor_raise(int fd);

/* Our programs outlive or serve others than their starter, so of its environment they get only what
 * the loader and the sanitizers need. This adds that, and the NULL. */
char *const *environment_finish(struct arena *arena, struct texts variables);

bool address_peer(int fd, uid_t *uid, pid_t *pid);

/* From a name or a number. */
bool user_find(const char *name, uid_t *user);

/* The start of a program that only kcached runs, and that must not outlive it. False, having said
 * so, if somebody ran it by hand. */
bool helper_begin(int argc, char **argv);
