/* kcache clear: removes every entry. */
#include "client/cli/output/print.h"
#include "proto/counters.h"

int clear_run(struct command *command)
{
    struct counters before;
    struct error error;
    if (!command_call(command, MESSAGE_STATS, NULL, MESSAGE_COUNTERS, &before, &error) ||
        !command_call(command, MESSAGE_REMOVE, &(struct removal){.all = true}, MESSAGE_DONE,
                      &(struct nothing){0}, &error))
        return output_error(&error);

    uint64_t count = counter_value(&before, COUNTER_ENTRIES);
    if (command->json)
        output_json(json_pack("{so}", "removed", json_count(count)));
    else
        printf("removed %s\n", text_of_entries(&command->arena, count));
    return EXIT_OK;
}
