/* kcache link: links device code into one module. */
#include "client/compile/link.h"
#include "client/cli/output/print.h"
#include "client/cli/results.h"

/* `first` is the first file's item for this architecture, and the others' follow at `stride`. */
static int arch_link(struct command *command, const struct item *first, size_t stride)
{
    const kcache_request *common = &first->wish.request;
    struct linkage linkage = {
        .count = command->arguments.operands.count,
        .options = {.arch = common->arch,
                    .options = common->options,
                    .option_count = common->option_count,
                    .flags = common->flags |
                             (flag_is_set(&command->arguments, FLAG_LTO) ? KCACHE_LTO : 0),
                    .label = common->label},
        .names = command->arguments.values[FLAG_KERNEL],
    };
    linkage.inputs = arena_new(&command->arena, linkage.count, sizeof *linkage.inputs);
    for (size_t i = 0; i < linkage.count; i++) {
        const kcache_request *file = &first[i * stride].wish.request;
        linkage.inputs[i].wish.request = (kcache_request){
            .path = file->path, .source = file->source, .source_size = file->source_size};
    }
    linkage_run(command->client, &linkage);
    int status = result_report(command, &linkage.result, PART_CUBIN);
    linkage_release(&linkage);
    return status;
}

int link_run(struct command *command)
{
    struct error error;
    struct items items;
    if (!linkage_check(command->arguments.operands.count, &error))
        return output_error(&error);
    int status = requests_make(command, &items);
    if (status != EXIT_OK)
        return status;

    size_t archs = items.count / command->arguments.operands.count;
    if (output_is_wanted(command) &&
        (status = outputs_check(command, &(struct items){items.items, archs, 0})) != EXIT_OK)
        return status;
    for (size_t i = 0; i < archs; i++)
        status = exit_combine(status, arch_link(command, &items.items[i], archs));
    return status;
}
