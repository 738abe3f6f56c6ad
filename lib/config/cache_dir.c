#include "lib/config/cache_dir.h"

#include "lib/base/hash.h"
#include "lib/base/path.h"

#include <fcntl.h>
#include <sys/vfs.h>
#include <unistd.h>

struct mount_info {
    bool writable;
    const char *network; /* The file system's name, or NULL for a local one. */
};

/* Of the folder, or of the nearest above it that exists. */
static struct mount_info mount_info_under(struct arena *arena, const char *folder)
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

    struct mount_info mount = {faccessat(AT_FDCWD, folder, W_OK | X_OK, AT_EACCESS) == 0, NULL};
    for (size_t i = 0; i < COUNT_OF(systems); i++)
        if ((uint32_t)status.f_type == systems[i].magic)
            mount.network = systems[i].name;
    return mount;
}

/* Not TMPDIR: a scheduler gives each job its own, and they would share nothing. */
static const char *folder_local(struct arena *arena, const char *meant)
{
    static const char *const parents[] = {"/var/tmp", "/tmp", "/dev/shm"};
    const char *name = arena_format(arena, "kcache-%u-%.8s", (unsigned)geteuid(),
                                    hash_format(hash_of(bytes_of_text(meant))).text);
    const char *folder = "";
    for (size_t i = 0; i < COUNT_OF(parents); i++) {
        folder = arena_format(arena, "%s/%s", parents[i], name);
        struct mount_info mount = mount_info_under(arena, folder);
        if (mount.writable && !mount.network && access(parents[i], F_OK) == 0)
            break;
    }
    return folder;
}

struct cache_dir cache_dir_choose(struct arena *arena, const char *named)
{
    const char *meant = named;
    if (!*named) {
        const char *caches = path_of_user(arena, "XDG_CACHE_HOME", ".cache");
        if (!caches)
            return (struct cache_dir){folder_local(arena, ""), "", "HOME is not set"};
        meant = arena_format(arena, "%s/kcache", caches);
    }

    struct mount_info mount = mount_info_under(arena, meant);
    if (mount.network)
        return (struct cache_dir){
            folder_local(arena, meant), meant,
            arena_format(arena, "%s is on %s, where a store is unsafe", meant, mount.network)};
    if (!mount.writable && !*named)
        return (struct cache_dir){folder_local(arena, meant), "",
                                  arena_format(arena, "%s cannot be written to", meant)};
    return (struct cache_dir){meant, "", ""};
}
