/* This file is linked into the daemon in a TSan build. libuv closes descriptors through syscall,
 * which TSan does not watch. TSan would then report a race whenever another thread opens a file and
 * gets the same number. So this replacement for syscall sends each such call through close. */
#include <dlfcn.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef long syscall_function(long number, long a, long b, long c, long d, long e, long f);

static syscall_function *real_syscall;

__attribute__((constructor)) static void real_syscall_find(void)
{
    *(void **)&real_syscall = dlsym(RTLD_NEXT, "syscall");
}

__attribute__((visibility("default"))) syscall_function watched_syscall __asm__("syscall");

long watched_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    return number == SYS_close ? close((int)a) : real_syscall(number, a, b, c, d, e, f);
}
