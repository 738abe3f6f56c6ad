/* kcache-worker: runs the compiler for kcached, one job at a time, so that a crash or a hang costs
 * that job alone. It talks to its daemon on STARTER_FD, and ends when that closes. */
#include "daemon/worker/job.h"
#include "proto/address.h"

#include <malloc.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    if (!helper_begin(argc, argv))
        return 2;

    struct channel daemon;
    struct frame frame;
    struct error error;
    channel_init(&daemon, STARTER_FD);
    for (bool more = true;
         more && channel_await(&daemon, &frame) && frame.type == MESSAGE_SUBMIT;) {
        more = job_run(&daemon, &frame);
        more &= channel_flush(&daemon, -1, &error);
        malloc_trim(0);
    }
    channel_release(&daemon);
    return EXIT_SUCCESS;
}
