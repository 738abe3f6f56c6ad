/* Takes the lock that makes this daemon the only one in its cache folder, and creates the daemon's
 * socket.
 *
 * The lock is an flock, so it is released when its holder dies. The holder may replace any socket
 * that was left behind. So a daemon never has to wait for a stale lock or socket to expire. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/error.h"

#include <sys/stat.h>

struct lockfile {
    const char *folder;
    const char *socket;
    bool activated; /* systemd passed in the socket, which is already listening. */
    bool is_public; /* Every user may connect. */

    int folder_fd, lock_fd;
    struct stat socket_status; /* Tells this daemon's socket from a successor's. */
};

enum claim {
    CLAIM_OURS,
    CLAIM_TAKEN, /* Another daemon serves this folder. */
    CLAIM_FAILED,
};

/* The caller sets the first four members. This function creates the folder if need be, and waits
 * for any daemon that is just starting or stopping there. */
enum claim lockfile_claim(struct lockfile *lockfile, struct error *error);

/* Sends stderr to a file in the folder, for a daemon that has no terminal. */
void lockfile_take_log(const struct lockfile *lockfile);

/* Returns the listening socket, or -1. */
int lockfile_listen(struct lockfile *lockfile, struct error *error);

/* Whether the lock file still exists, and the socket's path still leads to this daemon. */
bool lockfile_is_intact(const struct lockfile *lockfile);

void lockfile_remove_socket(const struct lockfile *lockfile);
