/* kcache-worker: runs the compiler for kcached, one job at a time, so that a crash or a hang costs
 * that job alone. It talks to its daemon on STARTER_FD, and ends when that closes. */
#include "daemon/worker/runner.h"
#include "lib/base/clock.h"
#include "lib/base/process.h"

#include <malloc.h>
#include <stdlib.h>

/* Faulting a fresh heap in adds a twentieth to a compile, so the last one's is kept this long. One
 * that took longer than this to fill may be huge, and goes at once. */
#define HEAP_MILLISECONDS 10000

static bool job_await(struct channel *daemon, uint64_t last_microseconds, struct frame *frame)
{
    struct error error;
    int timeout = last_microseconds < HEAP_MILLISECONDS * MILLISECOND ? HEAP_MILLISECONDS : 0;
    enum channel_wait wait = channel_receive(daemon, timeout, frame, &error);
    if (wait != CHANNEL_QUIET)
        return wait == CHANNEL_FRAME;
    malloc_trim(0);
    return channel_await(daemon, frame);
}

int main(int argc, char **argv)
{
    if (!helper_begin(argc, argv))
        return 2;

    struct channel daemon;
    struct frame frame;
    struct error error;
    channel_init(&daemon, STARTER_FD);
    uint64_t taken = 0;
    for (bool more = true;
         more && job_await(&daemon, taken, &frame) && frame.type == MESSAGE_SUBMIT;) {
        uint64_t start = clock_microseconds();
        more = job_run(&daemon, &frame);
        more &= channel_flush(&daemon, -1, &error);
        taken = clock_microseconds() - start;
    }
    channel_release(&daemon);
    return EXIT_SUCCESS;
}
