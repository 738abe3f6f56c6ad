/* A library to preload, which makes statfs report NFS for any path that contains "/nfs". Few
 * machines that run tests can mount a real NFS share. */
#include <string.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#define NFS_MAGIC 0x6969

__attribute__((visibility("default"))) int fake_statfs(const char *path,
                                                       struct statfs *status) __asm__("statfs");

int fake_statfs(const char *path, struct statfs *status)
{
    int result = (int)syscall(SYS_statfs, path, status);
    if (result == 0 && strstr(path, "/nfs"))
        status->f_type = NFS_MAGIC;
    return result;
}
