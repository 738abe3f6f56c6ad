/* kcache link: links device code into one module. */
#include "client/request/link.h"
#include "cli/output/print.h"
#include "cli/results.h"

/* Links for one architecture. `first` is the first file's request for that architecture. The other
 * files' requests follow at intervals of `stride`. */
static int arch_link(struct command *command, const struct pending_request *first, size_t stride)
{
    const kcache_request *common = &first->spec.request;
    struct link_job job = {
        .count = command->arguments.operands.count,
        .options = {.arch = common->arch,
                    .options = common->options,
                    .option_count = common->option_count,
                    .flags = (common->flags & ~(uint64_t)KCACHE_USE_NVCC) |
                             (flag_is_set(&command->arguments, FLAG_LTO) ? KCACHE_LTO : 0),
                    .label = common->label},
        .names = command->arguments.values[FLAG_KERNEL],
    };
    job.inputs = arena_new(&command->arena, job.count, sizeof *job.inputs);
    for (size_t i = 0; i < job.count; i++) {
        const kcache_request *file = &first[i * stride].spec.request;
        job.inputs[i].spec.request = (kcache_request){.path = file->path,
                                                      .source = file->source,
                                                      .source_size = file->source_size,
                                                      .flags = file->flags & KCACHE_USE_NVCC};
    }
    link_job_run(command->client, &job);
    int status = result_report(command, &job.result, PART_CUBIN);
    link_job_release(&job);
    return status;
}

int link_run(struct command *command)
{
    struct error error;
    struct pending_requests requests;
    if (!link_job_check(command->arguments.operands.count, &error))
        return output_error(&error);
    int status = requests_make(command, &requests);
    if (status != EXIT_OK)
        return status;

    size_t archs = requests.count / command->arguments.operands.count;
    if (output_is_wanted(command) &&
        (status = outputs_check(command, &(struct pending_requests){requests.items, archs, 0},
                                PART_CUBIN)) != EXIT_OK)
        return status;
    if (output_is_wanted(command) &&
        text_ends_with(flag_value(&command->arguments, FLAG_OUTPUT), ".fatbin"))
        output_warning(
            "a link writes a bare cubin: for a fatbin, give it a --label and use `kcache get`");
    for (size_t i = 0; i < archs; i++)
        status = exit_combine(status, arch_link(command, &requests.items[i], archs));
    return status;
}
