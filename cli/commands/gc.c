/* kcache gc: evicts entries, down to a size or an age. */
#include "cli/output/print.h"
#include "lib/base/quantity.h"

int gc_flags_parse(struct command *command, struct gc_request *gc)
{
    struct arena *arena = &command->arena;
    const char *size = flag_value(&command->arguments, FLAG_MAX_SIZE);
    const char *age = flag_value(&command->arguments, FLAG_MAX_AGE);
    struct error error;
    *gc = (struct gc_request){.by_size = size,
                              .by_age = age,
                              .is_dry_run = flag_is_set(&command->arguments, FLAG_DRY_RUN)};
    if (!size && !age)
        return output_usage(command, "gc needs --max-size or --max-age%s",
                            text_equal(command->name, "gc")
                                ? "; the store keeps to KCACHE_MAX_SIZE by itself"
                                : "");
    if ((size &&
         !quantity_parse(arena, QUANTITY_SIZE, "--max-size", size, &gc->max_bytes, &error)) ||
        (age && !quantity_parse(arena, QUANTITY_DURATION, "--max-age", age, &gc->max_age, &error)))
        return output_usage(command, "%s", error.text);
    return EXIT_OK;
}

int gc_run(struct command *command)
{
    struct arena *arena = &command->arena;
    struct gc_request gc;
    struct report report;
    struct error error;
    int status = gc_flags_parse(command, &gc);
    if (status != EXIT_OK)
        return status;
    if (!command_call(command, MESSAGE_GC_REQUEST, &gc, MESSAGE_REPORT, &report, &error))
        return output_error(&error);

    if (command->json)
        output_json(json_pack("{so so}", "removed", json_count(report.entries), "bytes",
                              json_count(report.bytes)));
    else
        printf("removed %s, %s\n", text_of_entries(arena, report.entries),
               text_of_bytes(arena, report.bytes));
    LIST_EACH (fault, &report.faults)
        output_warning("%s", fault->value);
    return EXIT_OK;
}
