/* A library to preload, which makes statfs report a shared file system for any path that contains
 * "/NFS", "/FUSE", "/GFS2" or "/9p". Few machines that run tests can mount a real one. */
#include <string.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

__attribute__((visibility("default"))) int fake_statfs(const char *path,
                                                       struct statfs *status) __asm__("statfs");

int fake_statfs(const char *path, struct statfs *status)
{
    int result = (int)syscall(SYS_statfs, path, status);
    if (result == 0)
        status->f_type = strstr(path, "/NFS")    ? 0x6969
                         : strstr(path, "/FUSE") ? 0x65735546
                         : strstr(path, "/GFS2") ? 0x01161970
                         : strstr(path, "/9p")   ? 0x01021997
                                                 : status->f_type;
    return result;
}
