#include "lib/base/file_system.h"

#include "lib/base/text.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>

/* Older kernel headers lack these constants. */
#define EROFS_MAGIC 0xe0f5e1e2
#define FUSE_MAGIC 0x65735546
#define ROMFS_MAGIC 0x7275
#define WANT_MOUNT_ID 0x1000U
#define WANT_UNIQUE_MOUNT_ID 0x4000U
#define MOUNT_ID_OFFSET 0x90 /* The offset of stx_mnt_id in struct statx. */

/* An overlay hides the file system type of its layers, but passes on their statx results. No image
 * format records when a file was created, whereas the usual disk file systems all do. */
static bool has_birth_time(int fd)
{
    struct statx status;
    return statx(fd, "", AT_EMPTY_PATH, STATX_BTIME, &status) == 0 &&
           (status.stx_mask & STATX_BTIME);
}

bool file_system_has_real_times(int fd, const struct stat *status)
{
    static const uint32_t untrusted_types[] = {SQUASHFS_MAGIC,  EROFS_MAGIC,  ISOFS_SUPER_MAGIC,
                                               UDF_SUPER_MAGIC, CRAMFS_MAGIC, ROMFS_MAGIC,
                                               FUSE_MAGIC};
    struct statfs system;
    if (fstatfs(fd, &system) != 0)
        return false;
    for (size_t i = 0; i < COUNT_OF(untrusted_types); i++)
        if ((uint32_t)system.f_type == untrusted_types[i])
            return false;

    /* The tools that build an image of a disk file system, such as ext4, write whole seconds. */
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
