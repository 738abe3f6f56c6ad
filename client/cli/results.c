/* kcache compile, link and add: the commands that make entries. */
#include "client/cli/output/print.h"
#include "client/cli/output/write.h"
#include "client/cli/requests.h"
#include "client/cli/store_warnings.h"
#include "client/compile/journal.h"
#include "client/compile/link.h"
#include "lib/cuda/nvrtc_options.h"

#define LISTED_KERNELS 10

static bool emits(const struct command *command)
{
    return flag_is_set(&command->arguments, FLAG_EMIT) ||
           flag_is_set(&command->arguments, FLAG_OUTPUT);
}

static const char *item_path(struct command *command, const struct item *item)
{
    const struct wish *wish = &item->wish;
    return emit_path(command, wish->titles.count ? wish->titles.items[0] : wish->request.path,
                     wish->request.arch, wish->request.label);
}

/* Before anything is compiled: no output may land on another, or on a source. */
static int outputs_check(struct command *command, const struct items *items)
{
    struct arena *arena = &command->arena;
    struct texts paths = {0};
    LIST_EACH (item, items) {
        const char *path = item_path(command, item);
        if (text_equal(path, "-") && command->json)
            return output_usage(command, "the code and the JSON cannot share stdout: use -o");
        LIST_PUSH(arena, &paths, text_equal(path, "-") ? "stdout" : path_resolve(arena, path));
    }
    const char *repeated = texts_sort_unique(&paths);
    if (repeated)
        return output_usage(
            command, "several results would go to %s: use -o with {name} and {arch}", repeated);
    LIST_EACH (file, &command->arguments.operands)
        if (texts_contain(&paths, path_resolve(arena, *file)))
            return output_usage(command, "-o would overwrite the source %s", *file);
    return EXIT_OK;
}

static bool item_emit(struct command *command, const struct item *item, enum part part,
                      struct error *error)
{
    const struct artifact *artifact = &item->artifact->record;
    struct bytes code;
    return part_code(artifact, artifact->images.items, part, &code, error) &&
           emit_write(command, item_path(command, item), code, error);
}

static void item_print(struct arena *arena, const struct item *item)
{
    const kcache_artifact *artifact = item->artifact;
    bool hit = outcome_is_hit(artifact->outcome);
    const char *outcome = arena_format(arena, "%-8s", item_outcome_name(item));
    printf("%s  %.*s  %-7s %s  (%s %s)\n",
           text_coloured(arena, stdout, hit ? COLOUR_GREEN : COLOUR_YELLOW, outcome),
           SHORT_KEY_DIGITS, artifact->key.text, artifact->record.arch,
           printable_line(arena, item->wish.request.path), hit ? "saved" : "took",
           text_of_duration(arena, artifact->record.compile_microseconds));

    /* Whoever brings compiled code may not know what is in it. */
    size_t count = 0;
    if (item->plan.request.action == ACTION_ASSEMBLE || item->plan.request.action == ACTION_IMPORT)
        LIST_EACH (image, &artifact->record.images)
            LIST_EACH (kernel, &image->kernels)
                if (count++ < LISTED_KERNELS)
                    printf("  %s\n", printable_line(arena, symbol_display_name(kernel)));
    if (count > LISTED_KERNELS)
        printf("  and %zu more, which `kcache show` lists\n", count - LISTED_KERNELS);
}

/* Code that is meant to be linked may well have none. */
static bool is_barren(const struct item *item)
{
    const struct image *image = item->artifact->record.images.items;
    return item->plan.request.action == ACTION_COMPILE && !image->kernels.count &&
           !image->ltoir.size && !strstr(image->ptx, ".visible .func");
}

static int item_report(struct command *command, const struct item *item, enum part part)
{
    struct error error;
    bool code_on_stdout = emits(command) && text_equal(item_path(command, item), "-");
    output_log(item->log);
    if (item->artifact && item->fallback)
        output_warning("%s was not cached: %s", item->wish.request.path, item->fallback);
    LIST_EACH (reason, &item->reasons)
        if (item->artifact && reason_is_trouble(reason))
            output_warning("%s", reason->value);
    if (item->artifact && item->plan.uncacheable)
        output_warning("%s was not cached: %s", item->wish.request.path, item->plan.uncacheable);

    if (item->artifact && is_barren(item))
        output_warning("%s has no kernels; a template needs -k, as in -k 'name<float>'",
                       item->wish.request.path);

    if (command->json)
        output_json(item_json(item));
    else if (item->artifact && !code_on_stdout)
        item_print(&command->arena, item);
    if (!item->artifact)
        return output_error(&item->error);
    return !emits(command) || item_emit(command, item, part, &error) ? EXIT_OK
                                                                     : output_error(&error);
}

static int files_run(struct command *command, enum want want)
{
    struct texts *options = &command->arguments.compiler;
    enum part part;
    int status = part_choose(command, PART_LTOIR, &part);
    if (part == PART_LTOIR && !options_find(options, OPTION_LTO))
        LIST_PUSH(&command->arena, options, "-dlto");

    if (flag_is_set(&command->arguments, FLAG_LABEL) && command->arguments.operands.count > 1)
        return output_usage(command,
                            "a label names one entry for each architecture: give one file");

    struct items items = {0};
    if (status == EXIT_OK)
        status = requests_make(command, &items);
    if (status == EXIT_OK && emits(command))
        status = outputs_check(command, &items);
    if (status != EXIT_OK)
        return status;

    LIST_EACH (item, &items)
        item->wish.want = want;
    batch_run(command->client, items.items, items.count, NULL);
    LIST_EACH (item, &items)
        status = exit_combine(status, item_report(command, item, part));
    requests_release(&items);
    if (status == EXIT_OK && flag_is_set(&command->arguments, FLAG_LABEL))
        room_remark(command, UINT64_MAX);
    return status;
}

int compile_run(struct command *command)
{
    return files_run(command, WANT_COMPILE);
}

int add_run(struct command *command)
{
    return files_run(command, WANT_IMPORT);
}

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
    int status = item_report(command, &linkage.result, PART_CUBIN);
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
    if (emits(command) &&
        (status = outputs_check(command, &(struct items){items.items, archs, 0})) != EXIT_OK)
        return status;
    for (size_t i = 0; i < archs; i++)
        status = exit_combine(status, arch_link(command, &items.items[i], archs));
    return status;
}
