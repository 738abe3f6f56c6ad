/* kcache-worker runs the compiler for kcached, one job at a time, so that a crash or a hang affects
 * only that job. The worker talks to its daemon on STARTER_FD, and exits when that socket
 * closes. */
#include "daemon/worker/runner.h"
#include "lib/base/clock.h"
#include "lib/base/process.h"

#include <malloc.h>
#include <stdlib.h>

/* Page faults on a fresh heap make a compile 5% slower, so an idle worker keeps the last job's heap
 * for this long. If the job itself took longer than this, its heap may be huge, and is released at
 * once. */
#define HEAP_KEEP_MILLISECONDS 10000

static bool job_await(struct channel *daemon, uint64_t last_microseconds, struct frame *frame)
{
    struct error error;
    int timeout =
        last_microseconds < HEAP_KEEP_MILLISECONDS * MILLISECOND ? HEAP_KEEP_MILLISECONDS : 0;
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
    uint64_t elapsed = 0;
    for (bool more = true;
         more && job_await(&daemon, elapsed, &frame) && frame.type == MESSAGE_SUBMIT;) {
        uint64_t start = clock_microseconds();
        more = job_run(&daemon, &frame);
        more &= channel_flush(&daemon, -1, &error);
        elapsed = clock_microseconds() - start;
    }
    channel_release(&daemon);
    return EXIT_SUCCESS;
}
