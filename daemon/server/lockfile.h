/* The daemon's hold on its folder: the lock that makes it the only daemon there, and the socket.
 *
 * The lock is flock's, so it dies with its holder, and whoever has it may replace any socket that
 * was left behind. Nothing is ever stale enough to wait for. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/error.h"

#include <sys/stat.h>

struct lockfile {
    const char *folder;
    const char *socket;
    bool activated; /* The socket is systemd's, and comes ready. */
    bool is_public; /* Every user may connect. */

    int folder_fd, lock_fd;
    struct stat socket_status; /* To know our own socket from a successor's. */
};

enum claim {
    CLAIM_OURS,
    CLAIM_TAKEN, /* Another daemon serves this folder. */
    CLAIM_FAILED,
};

/* The caller sets the first four members. Creates the folder if need be, and waits for a daemon
 * that is just starting or stopping there. */
enum claim lockfile_claim(struct lockfile *lockfile, struct error *error);

/* Sends stderr to a file in the folder, for a daemon that has no terminal. */
void lockfile_take_log(const struct lockfile *lockfile);

/* Returns the listening socket, or -1. */
int lockfile_listen(struct lockfile *lockfile, struct error *error);

/* Whether clients that look for the socket still find ours. */
bool lockfile_is_intact(const struct lockfile *lockfile);

void lockfile_remove_socket(const struct lockfile *lockfile);
