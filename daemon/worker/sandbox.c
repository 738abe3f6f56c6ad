#include "daemon/worker/sandbox.h"

#include "binary/symbols.h"
#include "lib/base/path.h"
#include "lib/base/sanitizer.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <seccomp.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define MAX_DESCRIPTORS 1024

/* These repeat the part of linux/landlock.h that is used here, because older systems lack that
 * header. The system calls have the same numbers on every architecture. */
enum {
    CALL_CREATE_RULESET = 444,
    CALL_ADD_RULE = 445,
    CALL_RESTRICT_SELF = 446,
    ASK_FOR_VERSION = 1,
    RULE_PATH_BENEATH = 1,
    RIGHT_READ_FILE = 1 << 2,
};

struct path_rule {
    uint64_t rights;
    int32_t parent_fd;
} __attribute__((packed));

/* The mask of all file access rights in a version of Landlock. */
#define RIGHTS_OF(version) (((uint64_t)1 << ((version) >= 3 ? 15 : (version) == 2 ? 14 : 13)) - 1)

static struct {
    bool begun, real_disk;
    bool unprivileged, limited, landlock, seccomp;
} applied;

/* These are all the system calls that a compiler needs. Landlock decides which paths they can
 * reach. */
static const char *const allowed_calls =
    "read write readv writev pread64 pwrite64 lseek close dup dup2 dup3 ftruncate memfd_create "
    "stat lstat fstat newfstatat statx access faccessat faccessat2 readlink readlinkat "
    "getcwd chdir getdents64 poll ppoll sendto recvfrom "
    "brk mmap munmap mremap mprotect madvise membarrier "
    "futex set_robust_list rseq sched_yield sched_getaffinity getcpu "
    "rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack restart_syscall "
    "clock_gettime clock_getres gettimeofday time times nanosleep clock_nanosleep getrusage "
    "getpid getppid gettid getuid geteuid getgid getegid getrlimit setrlimit uname sysinfo "
    "getrandom "
    "exit exit_group";

/* These system calls are also allowed in an uncached compile, whose options may write files. Such a
 * compile runs as the user who requested it. */
static const char *const writing_calls =
    "mkdir mkdirat rmdir unlink unlinkat rename renameat flock fsync fchmod umask";

static void limits_set(void)
{
    applied.unprivileged = prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0;
    struct rlimit files;
    applied.limited =
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) == 0 &&
        getrlimit(RLIMIT_NOFILE, &files) == 0 &&
        (files.rlim_max <= MAX_DESCRIPTORS ||
         setrlimit(RLIMIT_NOFILE, &(struct rlimit){MAX_DESCRIPTORS, MAX_DESCRIPTORS}) == 0);

    /* When memory runs short, the kernel should kill a worker before other processes. */
    int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    if (fd >= 0) {
        dprintf(fd, "500");
        close(fd);
    }
}

static void path_allow(int ruleset, const char *path, uint64_t rights)
{
    struct path_rule rule = {rights, open(path, O_PATH | O_CLOEXEC)};
    if (rule.parent_fd < 0)
        return;
    syscall(CALL_ADD_RULE, ruleset, RULE_PATH_BENEATH, &rule, 0);
    close(rule.parent_fd);
}

static void landlock_apply(const struct submission *submission)
{
    long version = syscall(CALL_CREATE_RULESET, NULL, 0, ASK_FOR_VERSION);
    uint64_t handled = RIGHTS_OF(version);
    int ruleset = version < 1 ? -1 : (int)syscall(CALL_CREATE_RULESET, &handled, sizeof handled, 0);
    if (ruleset < 0)
        return;
    path_allow(ruleset, submission->library, RIGHT_READ_FILE);
    path_allow(ruleset, submission->builtins, RIGHT_READ_FILE);
    applied.landlock = syscall(CALL_RESTRICT_SELF, ruleset, 0) == 0;
    close(ruleset);
}

static void calls_add(scmp_filter_ctx filter, uint32_t action, const char *names)
{
    struct arena arena = {0};
    struct texts list = text_split(&arena, names, " ");
    LIST_EACH (name, &list) /* Some CPU architectures lack some of the calls. */
        seccomp_rule_add(filter, action, seccomp_syscall_resolve_name(*name), 0);
    arena_release(&arena);
}

static void seccomp_apply(void)
{
    /* ENOSYS also makes the C library fall back from clone3, whose flags no filter can read. */
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));
    if (!filter)
        return;
    calls_add(filter, SCMP_ACT_ALLOW, allowed_calls);
    if (applied.real_disk)
        calls_add(filter, SCMP_ACT_ALLOW, writing_calls);
    if (applied.real_disk || applied.landlock)
        calls_add(filter, SCMP_ACT_ALLOW, "open openat");
    else
        calls_add(filter, SCMP_ACT_ERRNO(EACCES), "open openat");
    seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(clone), 1,
                     SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_THREAD, CLONE_THREAD));
    seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(tgkill), 1,
                     SCMP_A0(SCMP_CMP_EQ, (scmp_datum_t)getpid()));
    seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(prlimit64), 1, SCMP_A0(SCMP_CMP_EQ, 0));
    const int commands[] = {F_DUPFD, F_DUPFD_CLOEXEC, F_GETFD, F_SETFD,
                            F_GETFL}; /* F_SETOWN is left out, because it can send signals. */
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(fcntl), 1,
                         SCMP_A1(SCMP_CMP_EQ, (scmp_datum_t)commands[i]));
    applied.seccomp = seccomp_load(filter) == 0;
    seccomp_release(filter);
}

void sandbox_apply(const struct submission *submission)
{
    if (applied.begun)
        return;
    applied.begun = true;
    applied.real_disk = submission->mode == SUBMIT_UNCACHED;
    /* These functions open files on first use, so call them before the sandbox forbids that. */
    tzset();
    symbol_demangle(&(struct arena){0}, "");
    limits_set();
    if (SANITIZED)
        return;
    if (!applied.real_disk)
        landlock_apply(submission);
    seccomp_apply();
}

const char *sandbox_describe(struct arena *arena)
{
    const char *words =
        arena_format(arena, "%s%s%s%s", applied.unprivileged ? ", no new privileges" : "",
                     applied.limited ? ", resource limits" : "", applied.seccomp ? ", seccomp" : "",
                     applied.landlock ? ", landlock" : "");
    return *words ? words + strlen(", ") : "nothing";
}
