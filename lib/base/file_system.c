#include "lib/base/file_system.h"

#include "lib/base/text.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>

/* Older kernel headers lack these. */
#define EROFS_MAGIC 0xe0f5e1e2
#define FUSE_MAGIC 0x65735546
#define ROMFS_MAGIC 0x7275
#define WANT_MOUNT_ID 0x1000U
#define WANT_UNIQUE_MOUNT_ID 0x4000U
#define MOUNT_ID_OFFSET 0x90 /* In struct statx. */

/* An overlay hides the type of its layers, but passes on their answers to statx. None of the image
 * formats records when a file was created, and the usual disk file systems all do. */
static bool has_birth_time(int fd)
{
    struct statx status;
    return statx(fd, "", AT_EMPTY_PATH, STATX_BTIME, &status) == 0 &&
           (status.stx_mask & STATX_BTIME);
}

bool file_system_has_real_times(int fd, const struct stat *status)
{
    static const uint32_t made_up[] = {SQUASHFS_MAGIC,  EROFS_MAGIC,  ISOFS_SUPER_MAGIC,
                                       UDF_SUPER_MAGIC, CRAMFS_MAGIC, ROMFS_MAGIC,
                                       FUSE_MAGIC};
    struct statfs system;
    if (fstatfs(fd, &system) != 0)
        return false;
    for (size_t i = 0; i < COUNT_OF(made_up); i++)
        if ((uint32_t)system.f_type == made_up[i])
            return false;

    /* An image of a disk file system, such as ext4, gets whole seconds from its builder. */
    bool whole_seconds = status->st_ctim.tv_nsec == 0;
    if (system.f_type == OVERLAYFS_SUPER_MAGIC)
        return !whole_seconds && has_birth_time(fd);
    return !(whole_seconds && (system.f_flags & ST_RDONLY));
}

uint64_t file_system_mount_id(const char *path)
{
    const unsigned wanted = WANT_MOUNT_ID | WANT_UNIQUE_MOUNT_ID;
    struct statx status;
    uint64_t id = 0;
    if (statx(AT_FDCWD, path, 0, wanted, &status) == 0 && (status.stx_mask & wanted))
        memcpy(&id, (const char *)&status + MOUNT_ID_OFFSET, sizeof id);
    return id;
}
