/* Inspects the file system that holds a file, to tell how far the file's metadata can be
 * trusted. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

/* Returns true if the open file's ctime came from the kernel's clock. In a squashfs, erofs or ISO
 * image, the ctime is whatever the image's builder wrote. Under FUSE, it is whatever the server
 * says. Two different files can then have the same device, inode, size and times. */
bool file_system_has_real_times(int fd, const struct stat *status);

/* Returns the id of the mount that holds the path, or 0 before Linux 5.8. From Linux 6.8, an id is
 * never reused for a later mount. */
uint64_t file_system_mount_id(const char *path);
