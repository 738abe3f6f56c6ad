/* kcache rm: removes entries. */
#include "client/cli/entry_lookup.h"
#include "client/cli/output/print.h"

int rm_run(struct command *command)
{
    struct arena *arena = &command->arena;
    struct removal removal = {0};
    struct summaries removed = {0};
    struct error error;
    int status = EXIT_OK;
    LIST_EACH (text, &command->arguments.operands) {
        struct entry entry;
        if (entry_select(command, *text, &entry, &error) &&
            (!*entry.summary.place ||
             FAIL(&error, STATUS_INVALID, "%s is not yours to remove: %s", *text,
                  *entry.summary.place == '/' ? "it is in a seed"
                                              : "it is shared, which takes --shared"))) {
            LIST_PUSH(arena, &removal.keys, entry.summary.key);
            LIST_PUSH(arena, &removed, entry.summary);
        } else {
            status = exit_combine(status, output_error(&error));
        }
    }
    if (removed.count && !command_call(command, MESSAGE_REMOVE, &removal, MESSAGE_DONE,
                                       &(struct nothing){0}, &error))
        return output_error(&error);

    LIST_EACH (summary, &removed) {
        if (command->json)
            output_json(summary_json(summary));
        else
            printf("removed  %.*s  %-7s %s\n", SHORT_KEY_DIGITS, hash_format(summary->key).text,
                   printable_line(arena, summary->arch), printable_line(arena, summary->name));
    }
    return status;
}
