/* Preloaded, this has the kernel seem to say that any folder named nfs is on NFS. Few machines that
 * run tests can mount the real thing. */
#include <string.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#define NFS_MAGIC 0x6969

__attribute__((visibility("default"))) int ours(const char *path,
                                                struct statfs *status) __asm__("statfs");

int ours(const char *path, struct statfs *status)
{
    int result = (int)syscall(SYS_statfs, path, status);
    if (result == 0 && strstr(path, "/nfs"))
        status->f_type = NFS_MAGIC;
    return result;
}
