/* What can be concluded from the kind of file system that a file is on. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

/* Whether the open file's ctime came from the kernel's clock. In a squashfs, erofs or ISO image it
 * is whatever the image's builder wrote, and under FUSE whatever the server says. Two different
 * files can then have the same device, inode, size and times. */
bool file_system_has_real_times(int fd, const struct stat *status);

/* Identifies the mount that the path is on, or 0 before Linux 5.8. From Linux 6.8 no later mount
 * gets the same id. */
uint64_t file_system_mount_id(const char *path);
