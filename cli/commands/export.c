/* kcache export: writes entries to a bundle. */
#include "cli/bundle.h"
#include "cli/output/print.h"
#include "cli/selection.h"

/* An entry that was evicted since the listing is passed over. */
static bool entry_export(struct bundle *bundle, const struct summary *summary,
                         const struct texts *labels, struct error *error)
{
    struct arena arena = {0};
    struct packed_entry packed;
    bool added = bundle_add(bundle, &arena, summary->key, labels, &packed, error);
    arena_release(&arena);
    bool is_withheld =
        !added && (error->status == STATUS_UNTRACKED || error->status == STATUS_UNTRUSTED);
    if (is_withheld)
        output_warning("an entry was left out: %s", error->text);
    return added || is_withheld || error->status == STATUS_NOT_CACHED;
}

static bool entries_export(const struct selection *selection, struct bundle *bundle,
                           struct error *error)
{
    LIST_EACH (entry, selection)
        if (!entry_export(bundle, entry->summary, &entry->labels, error))
            return false;
    return bundle->entries ||
           FAIL(error, STATUS_NOT_CACHED,
                "no entry matches, so nothing was written: `kcache ls` lists them");
}

/* The order of the flags does not matter. */
static const char *selection_describe(struct command *command)
{
    static const enum flag flags[] = {FLAG_ARCH, FLAG_LABEL, FLAG_TAG};
    const char *text = "export";
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        texts_sort_unique(&command->arguments.values[flags[i]]);
        LIST_EACH (value, &command->arguments.values[flags[i]])
            text = arena_format(&command->arena, "%s\n%zu %s", text, i, *value);
    }
    return text;
}

int export_run(struct command *command)
{
    const char *path = command->arguments.operands.items[0];
    struct selection selection;
    struct bundle bundle;
    struct error error;
    int status = selection_make(command, &selection);
    if (status == EXIT_OK)
        status = bundle_begin(&bundle, command, path, (struct recipe){selection_describe(command)});
    if (status != EXIT_OK)
        return status;

    if (!entries_export(&selection, &bundle, &error) || !bundle_check(&bundle, &error) ||
        !bundle_finish(&bundle, &error))
        status = output_error(&error);
    else if (command->json)
        output_json(
            json_pack("{so so}", "file", json_text(path), "entries", json_count(bundle.entries)));
    else
        printf("wrote %s to %s\n", text_of_entries(&command->arena, bundle.entries),
               printable_line(&command->arena, path));
    bundle_release(&bundle);
    return status;
}
