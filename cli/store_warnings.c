#include "cli/store_warnings.h"

#include "cli/output/print.h"
#include "proto/counters.h"

uint64_t evictions_count(struct command *command)
{
    struct counters counters;
    struct error ignored;
    return command_call(command, MESSAGE_STATS, NULL, MESSAGE_COUNTERS, &counters, &ignored)
               ? counter_value(&counters, COUNTER_EVICTIONS)
               : 0;
}

void store_warnings_print(struct command *command, uint64_t evictions)
{
    struct daemon_status state;
    struct error ignored;
    uint64_t now = evictions == UINT64_MAX ? 0 : evictions_count(command);
    if (command_call(command, MESSAGE_STATUS, NULL, MESSAGE_DAEMON_STATUS, &state, &ignored) &&
        state.overfull)
        output_warning("%s", OVERFULL_TEXT);
    else if (now > evictions)
        output_warning("the store evicted %s to make room, perhaps some of these: raise "
                       "KCACHE_MAX_SIZE to keep them all",
                       text_of_entries(&command->arena, now - evictions));
}
