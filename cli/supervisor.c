#include "cli/supervisor.h"

#include "lib/base/file.h"
#include "lib/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* A scheduler signals a job's processes one after another, so the witness waits this long. */
#define GRACE_MILLISECONDS 50
#define ANSWER_MILLISECONDS 1000

static bool signal_take(int number, long milliseconds)
{
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    return sigtimedwait(&one, NULL, &(struct timespec){0, milliseconds * 1000000}) == number;
}

/* The witness drops kcache's name from its own, so that pkill matches it only with the program. */
static void witness_run(const struct supervisor *supervisor, int fd)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, "signal-witness");
    for (char *letter = program_invocation_name; letter < supervisor->program; letter++)
        *letter = ' ';

    for (int number; recv(fd, &number, sizeof number, 0) == sizeof number;) {
        bool got = signal_take(number, GRACE_MILLISECONDS);
        send(fd, &got, sizeof got, MSG_NOSIGNAL);
    }
    _exit(0);
}

/* If the witness cannot start, every signal is forwarded. */
static void witness_start(struct supervisor *supervisor)
{
    int ends[2] = {-1, -1};
    supervisor->witness =
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0 ? fork() : -1;
    if (supervisor->witness == 0) {
        close(ends[0]);
        witness_run(supervisor, ends[1]);
    }
    close(ends[1]);
    supervisor->witness_fd = ends[0];
}

static void witness_stop(const struct supervisor *supervisor)
{
    close(supervisor->witness_fd);
    if (supervisor->witness > 0 && kill(supervisor->witness, SIGKILL) == 0)
        waitpid(supervisor->witness, NULL, 0);
}

static bool child_has_got(struct child *child, int number)
{
    struct supervisor *supervisor = CONTAINER_OF(child, struct supervisor, child);
    struct pollfd answer = {.fd = supervisor->witness_fd, .events = POLLIN};
    bool got = false;
    if (send(answer.fd, &number, sizeof number, MSG_NOSIGNAL) != sizeof number ||
        poll(&answer, 1, ANSWER_MILLISECONDS) != 1 || recv(answer.fd, &got, sizeof got, 0) <= 0) {
        witness_stop(supervisor); /* It has been stopped or killed. */
        witness_start(supervisor);
    }
    if (!got || getpgid(child->pid) != getpgrp())
        return false;

    /* `timeout` signals its child and then the group. The witness got only the second of the two,
     * which is still pending here. Real-time signals are queued, so they need no such care. */
    if (number < SIGRTMIN)
        signal_take(number, 0);
    return true;
}

pid_t supervisor_fork(struct supervisor *supervisor, const char *program)
{
    /* The child waits for the witness, so that no signal finds the program running without one. */
    int gate[2];
    if (pipe2(gate, O_CLOEXEC) != 0)
        return -1;
    pid_t pid = child_fork(&supervisor->child);
    if (pid > 0) {
        supervisor->program = program;
        supervisor->child.has_got = child_has_got;
        witness_start(supervisor);
    }
    if (pid == 0)
        poll(&(struct pollfd){.fd = gate[0], .events = POLLIN}, 1, -1);
    else
        file_write_all(gate[1], bytes_of_text("."));
    close(gate[0]);
    close(gate[1]);
    return pid;
}

void supervisor_release(struct supervisor *supervisor)
{
    witness_stop(supervisor);
    child_release(&supervisor->child);
}
