#include "client/request/nvcc_runner.h"

#include "client/transport/spawn.h"
#include "lib/base/memory.h"
#include "proto/channel.h"

#include <stdlib.h>
#include <unistd.h>

#define HELPER_NAME "kcache-nvcc"

struct nvcc_runner {
    struct job_runner base;
    struct arena arena;
    struct channel helper;
    struct error error;
    bool started, done;
};

static bool helper_start(struct nvcc_runner *runner, const struct plan *plan)
{
    const char *program = installed_program_find(&runner->arena, HELPER_NAME);
    if (!program)
        return FAIL(&runner->error, STATUS_TOOLCHAIN,
                    "cannot find " HELPER_NAME ": reinstall kcache");
    int fd = spawn_detached(program, NULL, environ, &runner->error);
    if (fd < 0)
        return false;
    runner->started = true;
    channel_init(&runner->helper, fd);
    channel_send(&runner->helper, MESSAGE_NVCC_JOB, 0,
                 &(struct nvcc_job){plan->submission, plan->source_path, plan->paths.program_ids});
    return true;
}

static enum run_state runner_step(struct job_runner *base, const struct plan *plan,
                                  int milliseconds)
{
    struct nvcc_runner *runner = CONTAINER_OF(base, struct nvcc_runner, base);
    if (runner->done)
        return RUN_DONE;
    bool received = false;
    if (runner->started || helper_start(runner, plan)) {
        struct frame frame;
        enum channel_wait wait =
            channel_receive(&runner->helper, milliseconds, &frame, &runner->error);
        if (wait == CHANNEL_QUIET)
            return RUN_BUSY;
        received =
            wait == CHANNEL_FRAME && frame.type == MESSAGE_JOB_RESULT
                ? frame_decode_copy(&runner->arena, &frame, &base->result, &runner->error)
                : FAIL(&runner->error, STATUS_CRASHED, HELPER_NAME " ended without a result");
    }
    if (!received)
        base->result = (struct job_result){.answer.failure = failure_of(&runner->error)};
    runner->done = true;
    return RUN_DONE;
}

/* The helper ends nvcc when its socket closes. */
static void runner_release(struct job_runner *base)
{
    struct nvcc_runner *runner = CONTAINER_OF(base, struct nvcc_runner, base);
    if (runner->started)
        channel_release(&runner->helper);
    arena_release(&runner->arena);
    free(runner);
}

struct job_runner *nvcc_runner_new(void)
{
    struct nvcc_runner *runner = memory_new(sizeof *runner);
    if (!runner)
        return NULL;
    runner->base = (struct job_runner){runner_step, runner_release};
    return &runner->base;
}
