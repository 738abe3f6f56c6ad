/* Tests what a process can no longer do inside the worker's sandbox. */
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

/* Enters the sandbox and tries each action. Returns the number, from 1, of the first action with an
 * unexpected result, or 0 if there is none. */
static int sandbox_try(void)
{
    pthread_t thread;
    sandbox_apply(&(struct submission){.library = "toolchain", .builtins = ""});
    const char *words = sandbox_describe(&scratch);
    bool files_restricted = strstr(words, "landlock") || strstr(words, "seccomp");
    bool calls_restricted = strstr(words, "seccomp");
    const bool expected[] = {
        strstr(words, "no new privileges, resource limits"),
        !strstr(words, "landlock") || open("toolchain", O_RDONLY) >= 0,
        !files_restricted || open("secret", O_RDONLY) < 0,
        !files_restricted || open("toolchain", O_WRONLY) < 0,
        !files_restricted || open("new", O_WRONLY | O_CREAT, 0600) < 0,
        !files_restricted || unlink("secret") != 0,
        !calls_restricted || truncate("secret", 0) != 0,
        !calls_restricted ||
            (socket(AF_INET, SOCK_STREAM, 0) < 0 && socket(AF_UNIX, SOCK_STREAM, 0) < 0),
        !calls_restricted || (kill(getppid(), 0) != 0 && fork() < 0),
        !calls_restricted || (execl("/bin/false", "false", NULL) != 0 && errno == ENOSYS),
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
        _exit(sandbox_try());
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_msg(status == 0, "try %d went otherwise, or signal %d came", WEXITSTATUS(status),
                  WTERMSIG(status));
}
