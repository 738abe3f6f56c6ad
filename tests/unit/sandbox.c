/* What a confined process can no longer do. */
#include "daemon/worker/sandbox.h"

#include "tests/support/test.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

static void *nothing_do(void *unused)
{
    return unused;
}

/* The number of the first thing that went otherwise, or 0. */
static int confined_try(void)
{
    pthread_t thread;
    sandbox_apply(&(struct submission){.library = "toolchain", .builtins = ""});
    const char *words = sandbox_describe(&scratch);
    bool files_held = strstr(words, "landlock") || strstr(words, "seccomp");
    bool calls_held = strstr(words, "seccomp");
    const bool expected[] = {
        strstr(words, "no new privileges, resource limits"),
        !strstr(words, "landlock") || open("toolchain", O_RDONLY) >= 0,
        !files_held || open("secret", O_RDONLY) < 0,
        !files_held || open("toolchain", O_WRONLY) < 0,
        !files_held || open("new", O_WRONLY | O_CREAT, 0600) < 0,
        !files_held || unlink("secret") != 0,
        !calls_held || truncate("secret", 0) != 0,
        !calls_held || (socket(AF_INET, SOCK_STREAM, 0) < 0 && socket(AF_UNIX, SOCK_STREAM, 0) < 0),
        !calls_held || (kill(getppid(), 0) != 0 && fork() < 0),
        !calls_held || (execl("/bin/false", "false", NULL) != 0 && errno == ENOSYS),
        pthread_create(&thread, NULL, nothing_do, NULL) == 0 && pthread_join(thread, NULL) == 0,
    };
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        if (!expected[i])
            return (int)i + 1;
    return 0;
}

TEST(worker_reads_only_its_toolchain_and_cannot_write_run_signal_or_connect)
{
    file_write("toolchain", "x");
    file_write("secret", "x");
    int status;
    pid_t child = fork();
    if (child == 0)
        _exit(confined_try());
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_msg(status == 0, "try %d went otherwise, or signal %d came", WEXITSTATUS(status),
                  WTERMSIG(status));
}
