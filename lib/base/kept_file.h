/* A descriptor that the library keeps between calls. Meanwhile the application may close every
 * descriptor, as daemons do, and then open a file that gets the same number. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>
#include <unistd.h>

struct kept_file {
    bool is_open;
    int fd;
    dev_t device;
    ino_t inode;
};

static inline struct kept_file kept_file_of(int fd, const struct stat *status)
{
    return (struct kept_file){true, fd, status->st_dev, status->st_ino};
}

static inline bool kept_file_is_ours(const struct kept_file *file, struct stat *status)
{
    return file->is_open && fstat(file->fd, status) == 0 && status->st_dev == file->device &&
           status->st_ino == file->inode;
}

static inline void kept_file_close(struct kept_file *file)
{
    struct stat status;
    if (kept_file_is_ours(file, &status))
        close(file->fd);
    file->is_open = false;
}
