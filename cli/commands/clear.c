/* kcache clear: removes the entries that can be made again, or with --all every entry. */
#include "cli/output/print.h"
#include "proto/counters.h"

int clear_run(struct command *command)
{
    bool all = flag_is_set(&command->arguments, FLAG_ALL);
    struct counters before;
    struct counters after;
    struct error error;
    if (!command_call(command, MESSAGE_STATS, NULL, MESSAGE_COUNTERS, &before, &error))
        return output_error(&error);
    uint64_t count = counter_value(&before, COUNTER_ENTRIES);
    if (!command_call(command, MESSAGE_REMOVE, &(struct removal){.all = all, .all_unkept = !all},
                      MESSAGE_DONE, &(struct nothing){0}, &error) ||
        !command_call(command, MESSAGE_STATS, NULL, MESSAGE_COUNTERS, &after, &error))
        return output_error(&error);

    uint64_t kept = counter_value(&after, COUNTER_ENTRIES);
    uint64_t removed = count > kept ? count - kept : 0;
    if (command->json)
        output_json(json_pack("{so so}", "removed", json_count(removed), "kept", json_count(kept)));
    else
        printf("removed %s\n", text_of_entries(&command->arena, removed));
    if (!command->json && kept && !all)
        printf("kept %s, added or labelled, which `kcache clear --all` removes\n",
               text_of_entries(&command->arena, kept));
    return EXIT_OK;
}
