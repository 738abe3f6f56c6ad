#include "lib/config/cache_dir.h"

#include "lib/base/hash.h"
#include "lib/base/path.h"

#include <fcntl.h>
#include <sys/vfs.h>
#include <unistd.h>

struct mount_info {
    bool writable;
    const char *network; /* The name of the network file system, or NULL if it is local. */
};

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

    struct mount_info mount = {faccessat(AT_FDCWD, folder, W_OK | X_OK, AT_EACCESS) == 0, NULL};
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
