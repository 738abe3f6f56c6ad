/* kcache compile. */
#include "client/cli/emit.h"
#include "client/cli/output.h"
#include "client/cli/requests.h"
#include "client/compile/journal.h"
#include "proto/arch.h"
#include "proto/options.h"

#include <stdlib.h>

static bool emits(const struct command *command)
{
    return flag_is_set(&command->arguments, FLAG_EMIT) ||
           flag_is_set(&command->arguments, FLAG_OUTPUT);
}

static const char *item_path(struct command *command, const struct item *item)
{
    return emit_path(command, item->request.path, item->request.arch);
}

static int text_order(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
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
    if (!paths.count)
        return EXIT_OK;
    qsort(paths.items, paths.count, sizeof *paths.items, text_order);
    for (size_t i = 1; i < paths.count; i++)
        if (text_equal(paths.items[i - 1], paths.items[i]))
            return output_usage(command,
                                "several results would go to %s: use -o with {name} and {arch}",
                                paths.items[i]);
    LIST_EACH (file, &command->arguments.operands) {
        const char *source = path_resolve(arena, *file);
        if (bsearch(&source, paths.items, paths.count, sizeof *paths.items, text_order))
            return output_usage(command, "-o would overwrite the source %s", *file);
    }
    return EXIT_OK;
}

static bool item_emit(struct command *command, const struct item *item, enum part part,
                      struct error *error)
{
    const struct artifact *artifact = &item->artifact->record;
    struct image image = artifact->images.items[0];

    /* A cached-only request may be served another architecture's entry, for its PTX alone. */
    struct arch made;
    struct arch asked;
    if (!arch_parse(artifact->arch, &made, error) || !arch_parse(item->request.arch, &asked, error))
        return false;
    if (image.cubin.size && !arch_cubin_runs(made, asked.number)) {
        if (part == PART_CUBIN)
            return FAIL(error, STATUS_NOT_CACHED,
                        "%s is cached for %s, whose cubin %s cannot run: use --emit ptx",
                        item->request.path, artifact->arch, item->request.arch);
        image.cubin.size = 0;
    }
    struct bytes code;
    return part_code(artifact, &image, part, &code, error) &&
           emit_write(command, item_path(command, item), code, error);
}

static void item_print_json(const struct item *item)
{
    const kcache_artifact *artifact = item->artifact;
    json_t *object = json_pack(
        "{so so so so ss so}", "key", json_text(artifact ? artifact->key.text : NULL), "name",
        json_text(artifact ? artifact->record.name : text_base_name(item->request.path)), "file",
        json_text(item->request.path), "arch",
        json_text(artifact ? artifact->record.arch : item->request.arch), "outcome",
        item_outcome_name(item), "log", json_text(item->log));
    if (!artifact)
        json_object_set_new(object, "error", json_text(item->error.text));
    output_json(object);
}

static void item_print(struct arena *arena, const struct item *item)
{
    const kcache_artifact *artifact = item->artifact;
    bool hit = artifact->outcome == KCACHE_OUTCOME_HIT;
    const char *outcome = arena_format(arena, "%-8s", item_outcome_name(item));
    printf("%s  %.*s  %-7s %s  (%s %s)\n",
           text_coloured(arena, stdout, hit ? COLOUR_GREEN : COLOUR_YELLOW, outcome),
           SHORT_KEY_DIGITS, artifact->key.text, artifact->record.arch,
           printable_line(arena, item->request.path), hit ? "saved" : "took",
           text_of_duration(arena, artifact->record.compile_microseconds));
}

static int item_report(struct command *command, const struct item *item, enum part part)
{
    struct error error;
    bool code_on_stdout = emits(command) && text_equal(item_path(command, item), "-");
    output_log(item->log);
    if (item->artifact && item->fallback)
        output_warning("%s was not cached: %s", item->request.path, item->fallback);
    if (item->artifact && item->plan.uncacheable)
        output_warning("%s was not cached: %s", item->request.path, item->plan.uncacheable);

    if (command->json)
        item_print_json(item);
    else if (item->artifact && !code_on_stdout)
        item_print(&command->arena, item);
    if (!item->artifact)
        return output_error(&item->error);
    return !emits(command) || item_emit(command, item, part, &error) ? EXIT_OK
                                                                     : output_error(&error);
}

int compile_run(struct command *command)
{
    struct texts *options = &command->arguments.compiler;
    enum part part;
    int status = part_choose(command, PART_LTOIR, &part);
    if (part == PART_LTOIR && !options_find(options, OPTION_LTO))
        LIST_PUSH(&command->arena, options, "-dlto");

    struct items items = {0};
    if (status == EXIT_OK)
        status = requests_make(command, &items);
    if (status == EXIT_OK && emits(command))
        status = outputs_check(command, &items);
    if (status != EXIT_OK)
        return status;

    batch_run(command->client, items.items, items.count, false);
    LIST_EACH (item, &items)
        status = exit_combine(status, item_report(command, item, part));
    requests_release(&items);
    return status;
}
