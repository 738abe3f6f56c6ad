/* kcache-worker: runs the compiler for kcached, one job at a time, so that a crash or a hang costs
 * that job alone. It talks to its daemon on STARTER_FD, and ends when that closes. */
#include "daemon/worker/job.h"
#include "proto/address.h"
#include "proto/memory.h"

#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>

int main(int argc, char **argv)
{
    uid_t uid;
    pid_t pid;
    if (argc > 1 || !address_peer(STARTER_FD, &uid, &pid)) {
        fprintf(stderr, "%s is started by kcached, and is of no use by hand\n", argv[0]);
        return 2;
    }
    memory_failure_is_fatal();
    prctl(PR_SET_PDEATHSIG, SIGKILL);

    struct channel daemon;
    struct error error;
    channel_init(&daemon, STARTER_FD);
    for (bool more = true; more;) {
        struct frame frame;
        enum channel_wait wait = channel_receive(&daemon, -1, &frame, &error);
        if (wait == CHANNEL_QUIET)
            continue;
        if (wait == CHANNEL_LOST || frame.type != MESSAGE_SUBMIT)
            break;
        more = job_run(&daemon, &frame);
        more &= channel_flush(&daemon, &error);
        malloc_trim(0);
    }
    channel_release(&daemon);
    return EXIT_SUCCESS;
}
