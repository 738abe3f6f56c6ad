#include "cli/selection.h"

#include "cli/output/print.h"
#include "cli/requests.h"
#include "lib/base/path.h"
#include "lib/cuda/arch.h"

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

/* A program for one GPU also needs the entries that name no GPU, and those for several. */
static bool is_chosen(struct arena *arena, const struct summary *summary,
                      const struct targets *targets, const struct texts *tags)
{
    bool by_arch = !targets->count;
    bool by_tag = !tags->count;
    struct texts parts = text_split(arena, summary->arch, ARCH_SEPARATOR);
    LIST_EACH (target, targets)
        by_arch |= texts_contain(&parts, target->arch) ||
                   (arch_is_neutral(summary->arch) && !arch_is_neutral(target->arch));
    LIST_EACH (tag, tags)
        by_tag |= texts_contain(&summary->tags, *tag);
    return by_arch && by_tag;
}

static bool patterns_check(struct command *command, const struct listing *listing,
                           struct error *error)
{
    LIST_EACH (pattern, &command->arguments.values[FLAG_LABEL]) {
        size_t matches = 0;
        LIST_EACH (summary, &listing->entries)
            matches +=
                labels_choose(&command->arena, &summary->labels, &(struct texts){pattern, 1, 0})
                    .count;
        if (!matches)
            return FAIL(error, STATUS_NOT_CACHED, "there is no label '%s', so nothing was written",
                        *pattern);
    }
    return true;
}

int selection_make(struct command *command, struct selection *selection)
{
    const struct arguments *arguments = &command->arguments;
    const struct texts *values = arguments->values;
    struct targets targets;
    struct listing listing;
    struct error error;
    if (!filter_targets_resolve(&command->arena, &values[FLAG_ARCH], &targets, &error))
        return output_usage(command, "%s", error.text);
    if (flag_is_set(arguments, FLAG_ALL) ==
        (flag_is_set(arguments, FLAG_LABEL) || flag_is_set(arguments, FLAG_TAG)))
        return output_usage(
            command, "select entries with either --label or --tag, or take every entry with --all");
    if (!command_call(command, MESSAGE_LIST,
                      &(struct filter){.own = true, .order = SORT_CREATED, .reverse = true},
                      MESSAGE_LISTING, &listing, &error) ||
        !patterns_check(command, &listing, &error))
        return output_error(&error);
    *selection = (struct selection){0};
    LIST_EACH (summary, &listing.entries) {
        struct texts labels = labels_choose(&command->arena, &summary->labels, &values[FLAG_LABEL]);
        if (is_chosen(&command->arena, summary, &targets, &values[FLAG_TAG]) &&
            (labels.count || !values[FLAG_LABEL].count))
            LIST_PUSH(&command->arena, selection, {summary, labels});
    }
    return EXIT_OK;
}
