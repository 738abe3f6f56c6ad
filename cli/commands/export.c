/* kcache export: writes entries to a bundle. */
#include "cli/bundle.h"
#include "cli/output/print.h"
#include "cli/requests.h"

#include <fnmatch.h>

static struct texts labels_choose(struct arena *arena, const struct texts *labels,
                                  const struct texts *patterns)
{
    struct texts chosen = {0};
    LIST_EACH (label, labels) {
        bool wanted = !patterns->count;
        LIST_EACH (pattern, patterns) {
            const char *bare = *pattern + (**pattern == '@');
            wanted |= text_equal(bare, *label) || fnmatch(bare, *label, 0) == 0;
        }
        if (wanted)
            LIST_PUSH(arena, &chosen, *label);
    }
    return chosen;
}

static bool is_chosen(const struct summary *summary, const struct targets *targets,
                      const struct texts *tags)
{
    bool by_arch = !targets->count;
    bool by_tag = !tags->count;
    LIST_EACH (target, targets)
        by_arch |= text_equal(target->arch, summary->arch);
    LIST_EACH (tag, tags)
        by_tag |= texts_contain(&summary->tags, *tag);
    return by_arch && by_tag;
}

/* An entry that was evicted since the listing is passed over. */
static bool entry_export(struct bundle *bundle, const struct summary *summary,
                         const struct texts *labels, struct error *error)
{
    struct arena arena = {0};
    struct packed_entry packed;
    bool added = bundle_add(bundle, &arena, summary->key, labels, &packed, error);
    arena_release(&arena);
    if (!added && error->status == STATUS_UNTRACKED)
        output_warning("an entry was left out: %s", error->text);
    return added || error->status == STATUS_UNTRACKED || error->status == STATUS_NOT_CACHED;
}

static bool entries_export(struct command *command, const struct targets *targets,
                           struct bundle *bundle, struct error *error)
{
    const struct texts *values = command->arguments.values;
    struct listing listing;
    if (!command_call(command, MESSAGE_LIST,
                      &(struct filter){.own = true, .order = SORT_CREATED, .reverse = true},
                      MESSAGE_LISTING, &listing, error))
        return false;
    LIST_EACH (pattern, &values[FLAG_LABEL]) {
        size_t matches = 0;
        LIST_EACH (summary, &listing.entries)
            matches +=
                labels_choose(&command->arena, &summary->labels, &(struct texts){pattern, 1, 0})
                    .count;
        if (!matches)
            return FAIL(error, STATUS_NOT_CACHED, "there is no label '%s', so nothing was written",
                        *pattern);
    }
    LIST_EACH (summary, &listing.entries) {
        struct texts labels = labels_choose(&command->arena, &summary->labels, &values[FLAG_LABEL]);
        if (is_chosen(summary, targets, &values[FLAG_TAG]) &&
            (labels.count || !values[FLAG_LABEL].count) &&
            !entry_export(bundle, summary, &labels, error))
            return false;
    }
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
    struct targets targets;
    struct bundle bundle;
    struct error error;
    if (!targets_resolve(&command->arena, &command->arguments.values[FLAG_ARCH], &targets, &error))
        return output_usage(command, "%s", error.text);
    const struct arguments *arguments = &command->arguments;
    if (flag_is_set(arguments, FLAG_ALL) ==
        (flag_is_set(arguments, FLAG_LABEL) || flag_is_set(arguments, FLAG_TAG)))
        return output_usage(
            command,
            "select what to export with either --label or --tag, or take every entry with --all");
    int status = bundle_begin(&bundle, command, path, (struct recipe){selection_describe(command)});
    if (status != EXIT_OK)
        return status;

    if (!entries_export(command, &targets, &bundle, &error) || !bundle_check(&bundle, &error) ||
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
