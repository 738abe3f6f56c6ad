/* The main function of kcache-nvcc. The library starts this program for one JOB_NVCC. It runs nvcc
 * under the trace, sends the job result on STARTER_FD, and exits. If that socket closes first, it
 * kills nvcc. */
#include "binary/ptx.h"
#include "binary/symbols.h"
#include "client/files/tool_paths.h"
#include "client/files/tool_values.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/process.h"
#include "lib/base/socket.h"
#include "proto/channel.h"
#include "proto/limits.h"
#include "tools/root_ties.h"
#include "tools/tool_result.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

#define WATCH_MILLISECONDS 100
#define SEND_MILLISECONDS 60000

struct helper {
    struct arena arena;
    struct nvcc_job job;
    struct request request;
    struct path_map paths;
    struct traced_run run;
    const char *source; /* A private copy of the request's source. */
    struct artifact artifact;
    struct error error;
};

static bool wants_cubin(const struct helper *helper)
{
    return text_after(helper->job.submission.query.arch, "sm_");
}

/* Returns NULL if the PTX is for the cubin's own architecture. */
static const char *ptx_arch_find(struct helper *helper)
{
    const struct texts *options = &helper->request.options;
    const char *arch = options->count
                           ? text_after(options->items[options->count - 1], INDIRECT_ARCH_OPTION)
                           : NULL;
    return arch ? arena_format(&helper->arena, "%.*s", (int)strcspn(arch, ","), arch) : NULL;
}

/* With --keep, one run of nvcc leaves both the cubin and the PTX that it was made from. */
static bool nvcc_start(struct helper *helper)
{
    struct arena *arena = &helper->arena;
    const struct submission *submission = &helper->job.submission;
    const char *folder = helper->run.temporary;
    helper->source = arena_format(arena, "%s/source", folder);
    if (!file_replace(helper->source, bytes_of_text(helper->request.source), 0))
        return FAIL(&helper->error, STATUS_IO, "cannot write %s: %s", helper->source,
                    error_describe(errno));

    const char *const own[] = {submission->library,
                               wants_cubin(helper) ? "-cubin" : "-ptx",
                               "--keep",
                               "--keep-dir",
                               folder,
                               "-o",
                               arena_format(arena, "%s/output", folder),
                               "-x",
                               "cu",
                               helper->paths.source.name};
    struct texts words = {0};
    for (size_t i = 0; i < COUNT_OF(own); i++)
        LIST_PUSH(arena, &words, own[i]);
    if (!ptx_arch_find(helper))
        LIST_PUSH(arena, &words, arena_format(arena, "-arch=%s", submission->query.arch));
    LIST_EACH (option, &helper->request.options)
        LIST_PUSH(arena, &words, *option);
    return traced_run_start(&helper->run, submission->library, words, &helper->paths,
                            helper->source, &helper->error);
}

static bool nvcc_await(struct helper *helper)
{
    struct traced_run *run = &helper->run;
    uint64_t limit = helper->job.submission.timeout_milliseconds;
    uint64_t deadline = limit ? deadline_after(limit) : 0;
    while (!traced_run_await(run, WATCH_MILLISECONDS)) {
        if (poll(&(struct pollfd){.fd = STARTER_FD, .events = POLLIN}, 1, 0) > 0)
            return FAIL(&helper->error, STATUS_CANCELLED, "the compile was cancelled");
        if (!milliseconds_until(deadline))
            return FAIL(&helper->error, STATUS_TIMEOUT,
                        "nvcc took more than %g s: raise KCACHE_COMPILE_TIMEOUT",
                        (double)limit / 1000);
    }
    helper->artifact.log = arena_format(&helper->arena, "%s%s", (const char *)run->out.data,
                                        (const char *)run->err.data);
    if (!traced_run_check_writes(run, &helper->error))
        return false;
    if (WIFSIGNALED(run->child.status))
        return FAIL(&helper->error, STATUS_CRASHED, "nvcc was killed by signal %d",
                    WTERMSIG(run->child.status));
    return !run->child.status || FAIL(&helper->error, STATUS_COMPILE, "it does not compile");
}

static bool code_read(struct helper *helper)
{
    struct arena *arena = &helper->arena;
    const char *name = text_base_name(helper->paths.source.name);
    int stem = (int)(strrchr(name, '.') ? (size_t)(strrchr(name, '.') - name) : strlen(name));
    struct loaded_file output;
    if (!file_load(arena, arena_format(arena, "%s/output", helper->run.temporary),
                   LIMIT_ARTIFACT_BYTES, NULL, &output, &helper->error))
        return false;
    struct loaded_file ptx = output;
    if (wants_cubin(helper) &&
        !file_load(arena, arena_format(arena, "%s/%.*s.ptx", helper->run.temporary, stem, name),
                   LIMIT_ARTIFACT_BYTES, NULL, &ptx, &helper->error))
        return false;

    struct image image = {.ptx = ptx_plain(arena, (const char *)ptx.content.data),
                          .ptx_arch = ptx_arch_find(helper)};
    if (wants_cubin(helper))
        image.cubin = output.content;
    symbols_read(arena, &image);
    LIST_PUSH(arena, &helper->artifact.images, image);
    return true;
}

static struct job_result nvcc_run(struct helper *helper, const char *tie, bool *expands_name)
{
    const struct nvcc_job *job = &helper->job;
    helper->paths.program_ids = job->program_ids;
    helper->artifact = (struct artifact){.name = text_base_name(job->source_path)};
    helper->run = (struct traced_run){&helper->arena, .for_library = true};

    struct job_result result = {0};
    if (traced_run_prepare(&helper->run, &helper->error) && nvcc_start(helper) &&
        nvcc_await(helper) && code_read(helper)) {
        tool_result_make(&helper->run,
                         &(struct tool_job){&job->submission, &helper->request, &helper->paths,
                                            helper->source, &(struct tool_call){TOOL_NVCC},
                                            .tie = tie},
                         &helper->artifact, &result);
        *expands_name = fixed_name_is_expanded(&helper->run);
    } else {
        result.answer.failure = failure_of(&helper->error);
        result.answer.failure.log = helper->artifact.log;
    }
    traced_run_release(&helper->run);
    return result;
}

/* With a fixed name, the entry serves any path. If the code expands __FILE__, a second compile with
 * the real path shows whether that changes the device's code, and then the entry is for that path.
 */
static struct job_result job_run(struct helper *helper)
{
    const char *source = helper->job.source_path;
    const char *program = helper->job.submission.library;
    bool expands_name = false;
    nvcc_paths_make(&helper->arena, &helper->request, source, program, &helper->paths);
    struct job_result fixed = nvcc_run(helper, NULL, &expands_name);
    if (!expands_name)
        return fixed;

    const char *ptx = artifact_image(&helper->artifact)->ptx;
    helper->paths.source.name = source;
    struct job_result real = nvcc_run(helper, VALUE_SOURCE_PATH, &expands_name);
    return text_equal(ptx, artifact_image(&helper->artifact)->ptx) ? fixed : real;
}

int main(int argc, char **argv)
{
    uid_t user;
    pid_t starter;
    if (argc > 1 || !socket_peer(STARTER_FD, &user, &starter)) {
        fprintf(stderr, "%s is started by libkcache, and is of no use by hand\n", argv[0]);
        return EXIT_FAILURE;
    }
    memory_failure_set_fatal();
    fcntl(STARTER_FD, F_SETFD, FD_CLOEXEC);

    struct helper helper = {0};
    struct channel library;
    struct frame frame;
    channel_init(&library, STARTER_FD);
    bool served = channel_await(&library, &frame) && frame.type == MESSAGE_NVCC_JOB &&
                  frame_decode_copy(&helper.arena, &frame, &helper.job, &helper.error) &&
                  record_decode(&helper.arena, &request_schema, helper.job.submission.request,
                                &helper.request, &helper.error);
    if (served) {
        struct job_result result = job_run(&helper);
        channel_send(&library, MESSAGE_JOB_RESULT, 0, &result);
        served = channel_flush(&library, SEND_MILLISECONDS, &helper.error);
    }
    channel_release(&library);
    arena_release(&helper.arena);
    return served ? EXIT_SUCCESS : EXIT_FAILURE;
}
