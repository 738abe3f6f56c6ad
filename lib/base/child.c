#include "lib/base/child.h"

#include "lib/base/clock.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

pid_t child_fork(struct child *child)
{
    *child = (struct child){0};
    sigfillset(&child->held);
    /* Ctrl-Z must stop this process too, or the shell would keep waiting for it. */
    sigdelset(&child->held, SIGTSTP);
    sigprocmask(SIG_BLOCK, &child->held, &child->mask_before);
    child->on_child_before = signal(SIGCHLD, SIG_DFL);
    child->pid = fork();
    /* SIGKILL cannot be forwarded, so the kernel sends it to the child if the parent dies. */
    if (child->pid == 0)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (child->pid <= 0)
        child_release(child);
    return child->pid;
}

static void signal_forward(struct child *child, const siginfo_t *info)
{
    bool has_got = child->has_got && child->has_got(child, info->si_signo);
    if (has_got || info->si_code > 0 || info->si_pid == child->pid)
        return;
    if (info->si_code == SI_QUEUE)
        sigqueue(child->pid, info->si_signo, info->si_value);
    else
        kill(child->pid, info->si_signo);
}

void child_await(struct child *child, int milliseconds)
{
    uint64_t deadline = milliseconds < 0 ? 0 : deadline_after((uint64_t)milliseconds);
    while (!child->ended) {
        pid_t changed = waitpid(child->pid, &child->status, WNOHANG | WUNTRACED | WCONTINUED);
        if (changed) {
            child->stopped = changed > 0 && WIFSTOPPED(child->status);
            child->ended = changed < 0 || (!child->stopped && !WIFCONTINUED(child->status));
            continue;
        }
        int left = milliseconds_until(deadline);
        struct timespec timeout = {left / 1000, left % 1000 * 1000000L};
        siginfo_t info;
        if (sigtimedwait(&child->held, &info, left < 0 ? NULL : &timeout) > 0 &&
            info.si_signo != SIGCHLD)
            signal_forward(child, &info);
        if (!left)
            return;
    }
}

void child_release(struct child *child)
{
    signal(SIGCHLD, child->on_child_before);
    sigprocmask(SIG_SETMASK, &child->mask_before, NULL);
}

int exit_status_propagate(int status)
{
    if (!WIFSIGNALED(status))
        return WEXITSTATUS(status);
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, WTERMSIG(status));
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    signal(WTERMSIG(status), SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &one, NULL);
    raise(WTERMSIG(status));
    return EXIT_SIGNALLED + WTERMSIG(status);
}
