/* kcache rm: removes entries. */
#include "cli/entry_lookup.h"
#include "cli/output/print.h"

/* An operand, and the entry that it names. */
struct operand {
    const char *label; /* NULL unless the operand is a label. */
    struct summary summary;
};
struct operands LIST_OF(struct operand);

static bool operand_select(struct command *command, const char *text, struct operand *operand,
                           struct error *error)
{
    struct entry entry;
    if (!entry_select(command, text, &entry, error))
        return false;
    const struct summary *summary = &entry.summary;
    const char *key = arena_text(&command->arena, hash_format(summary->key).text);
    *operand = (struct operand){text_after(text, "@"), *summary};
    if (*summary->place)
        return FAIL(error, STATUS_INVALID, "%s is not yours to remove: %s", text,
                    *summary->place == '/' ? "it is in a seed"
                                           : "it is shared, which takes --shared");
    /* A file's name does not say which of its entries is meant. */
    return operand->label || !summary->labels.count || strncasecmp(key, text, strlen(text)) == 0 ||
           FAIL(error, STATUS_INVALID,
                "the entry of %s has the label %s: name it by that label, or by its key %.*s", text,
                summary->labels.items[0], SHORT_KEY_DIGITS, key);
}

/* Returns true if the entry has a label that no operand names, and no operand names its key. */
static bool entry_stays(const struct operands *operands, const struct summary *summary)
{
    LIST_EACH (label, &summary->labels) {
        bool named = false;
        LIST_EACH (other, operands)
            named |= hash_equal(other->summary.key, summary->key) &&
                     (!other->label || text_equal(other->label, *label));
        if (!named)
            return true;
    }
    return false;
}

static void operand_print(struct command *command, const struct operand *operand, bool stays)
{
    struct arena *arena = &command->arena;
    const struct summary *summary = &operand->summary;
    if (command->json) {
        json_t *object = summary_json(summary);
        json_object_set_new(object, "kept", json_boolean(stays));
        output_json(object);
    } else if (stays) {
        printf("took @%s off %.*s, which stays for its other labels\n",
               printable_line(arena, operand->label), SHORT_KEY_DIGITS,
               hash_format(summary->key).text);
    } else {
        printf("removed  %.*s  %-7s %s\n", SHORT_KEY_DIGITS, hash_format(summary->key).text,
               printable_line(arena, summary->arch), printable_line(arena, summary->name));
    }
}

static bool removal_send(struct command *command, const struct removal *removal,
                         struct error *error)
{
    return command_call(command, MESSAGE_REMOVE, removal, MESSAGE_DONE, &(struct nothing){0},
                        error);
}

int rm_run(struct command *command)
{
    struct operands operands = {0};
    struct hashes keys = {0};
    struct error error;
    int status = EXIT_OK;
    LIST_EACH (text, &command->arguments.operands) {
        struct operand operand;
        if (operand_select(command, *text, &operand, &error))
            LIST_PUSH(&command->arena, &operands, operand);
        else
            status = exit_combine(status, output_error(&error));
    }

    LIST_EACH (operand, &operands) {
        struct removal removal = {
            .label = operand->label, .arch = operand->summary.arch, .with_last_entry = true};
        if (!operand->label)
            LIST_PUSH(&command->arena, &keys, operand->summary.key);
        else if (!removal_send(command, &removal, &error))
            return output_error(&error);
    }
    if (keys.count && !removal_send(command, &(struct removal){keys}, &error))
        return output_error(&error);
    LIST_EACH (operand, &operands)
        operand_print(command, operand, entry_stays(&operands, &operand->summary));
    return status;
}
