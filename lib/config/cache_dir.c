#include "lib/config/cache_dir.h"

#include "lib/base/hash.h"
#include "lib/base/path.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

struct mount_info {
    bool writable;
    const char *network; /* The name of the network file system, or NULL if it is local. */
};

#define FUSE_MAGIC 0x65735546

/* Most FUSE file systems are shared between machines, so only those that are known to be local
 * count as local. Rootless containers and Apptainer put the whole root on one of these. */
static bool fuse_is_local(const char *folder)
{
    static const char *local_types[] = {
        "fuseblk",       "fuse.fuse-overlayfs", "fuse.fuse2fs",
        "fuse.ext4",     "fuse.gocryptfs",      "fuse.encfs",
        "fuse.mergerfs", "fuse.squashfuse",     "fuse.squashfuse_ll"};
    struct stat status;
    FILE *mounts = stat(folder, &status) == 0 ? fopen("/proc/self/mountinfo", "re") : NULL;
    char *line = NULL;
    bool local = false;
    for (size_t size = 0; mounts && getline(&line, &size, mounts) > 0;) {
        char device[32];
        char wanted[32];
        char type[64];
        const char *rest = strstr(line, " - ");
        snprintf(wanted, sizeof wanted, "%u:%u", major(status.st_dev), minor(status.st_dev));
        if (rest && sscanf(line, "%*s %*s %31s", device) == 1 && text_equal(device, wanted) &&
            sscanf(rest, " - %63s", type) == 1)
            local = texts_contain(&(struct texts){local_types, COUNT_OF(local_types), 0}, type);
    }
    free(line);
    if (mounts)
        fclose(mounts);
    return local;
}

/* Any file system that is not known to be local may be shared between machines. */
static bool is_local(uint32_t magic, const char *folder)
{
    static const uint32_t magics[] = {
        0xef53,     /* ext2, ext3 and ext4 */
        0x58465342, /* XFS */
        0x9123683e, /* Btrfs */
        0x2fc12fc1, /* ZFS */
        0xf2f52010, /* F2FS */
        0xca451a4e, /* bcachefs */
        0x3153464a, /* JFS */
        0x52654973, /* ReiserFS */
        0x3434,     /* NILFS */
        0x24051905, /* UBIFS */
        0x01021994, /* tmpfs */
        0x858458f6, /* ramfs */
        0x794c7630, /* overlayfs */
        0x61756673, /* aufs */
        0xf15f,     /* eCryptfs */
        0x4d44,     /* FAT */
        0x2011bab0, /* exFAT */
        0x5346544e, /* NTFS */
        0x7366746e, /* NTFS3 */
        0x73717368, /* squashfs */
        0xe0f5e1e2, /* erofs */
        0x9fa0,     /* proc */
    };
    for (size_t i = 0; i < COUNT_OF(magics); i++)
        if (magic == magics[i])
            return true;
    return magic == FUSE_MAGIC && fuse_is_local(folder);
}

/* Earlier releases took any file system for local that they did not know to be shared. A store that
 * they made on one stays in use. */
static const char *newly_shared_name(struct arena *arena, uint32_t magic, const char *folder)
{
    if (is_local(magic, folder) || access(arena_format(arena, "%s/store.db", folder), F_OK) == 0)
        return NULL;
    return magic == V9FS_MAGIC   ? "9p"
           : magic == FUSE_MAGIC ? "FUSE"
                                 : arena_format(arena, "a file system of type %#x", magic);
}

/* Inspects the folder, or its nearest existing parent if the folder does not exist. */
static struct mount_info mount_info_read(struct arena *arena, const char *folder)
{
    static const struct {
        uint32_t magic;
        const char *name;
    } systems[] = {{0x6969, "NFS"},        {0x0bd00bd0, "Lustre"}, {0x47504653, "GPFS"},
                   {0x19830326, "BeeGFS"}, {0x00c36400, "CephFS"}, {0xff534d42, "CIFS"},
                   {0xfe534d42, "SMB"},    {0x5346414f, "AFS"},    {0x6b414653, "AFS"},
                   {0xaad7aaea, "PanFS"},  {0x18031977, "WekaFS"}};
    struct statfs status = {0};
    while (statfs(folder, &status) != 0 && strlen(folder) > 1)
        folder = path_folder(arena, folder);

    struct mount_info mount = {faccessat(AT_FDCWD, folder, W_OK | X_OK, AT_EACCESS) == 0,
                               newly_shared_name(arena, (uint32_t)status.f_type, folder)};
    for (size_t i = 0; i < COUNT_OF(systems); i++)
        if ((uint32_t)status.f_type == systems[i].magic)
            mount.network = systems[i].name;
    return mount;
}

/* Returns a local folder to use in place of `intended`. TMPDIR is not used, because a batch
 * scheduler gives each job its own TMPDIR, and the jobs would then share no store. */
static const char *local_folder_choose(struct arena *arena, const char *intended)
{
    static const char *const parents[] = {"/var/tmp", "/tmp", "/dev/shm"};
    const char *name = arena_format(arena, "kcache-%u-%.8s", (unsigned)geteuid(),
                                    hash_format(hash_of(bytes_of_text(intended))).text);
    const char *folder = "";
    for (size_t i = 0; i < COUNT_OF(parents); i++) {
        folder = arena_format(arena, "%s/%s", parents[i], name);
        struct mount_info mount = mount_info_read(arena, folder);
        if (mount.writable && !mount.network && access(parents[i], F_OK) == 0)
            break;
    }
    return folder;
}

struct cache_dir cache_dir_choose(struct arena *arena, const char *named)
{
    const char *intended = named;
    if (!*named) {
        const char *caches = path_of_user(arena, "XDG_CACHE_HOME", ".cache");
        if (!caches)
            return (struct cache_dir){local_folder_choose(arena, ""), "", "HOME is not set"};
        intended = arena_format(arena, "%s/kcache", caches);
    }

    struct mount_info mount = mount_info_read(arena, intended);
    if (mount.network)
        return (struct cache_dir){
            local_folder_choose(arena, intended), intended,
            arena_format(arena, "%s is on %s, where a store is unsafe", intended, mount.network)};
    if (!mount.writable && !*named)
        return (struct cache_dir){local_folder_choose(arena, intended), "",
                                  arena_format(arena, "%s cannot be written to", intended)};
    return (struct cache_dir){intended, "", ""};
}
