/* kcache export: writes entries to a bundle. */
#include "client/cli/bundle.h"
#include "client/cli/output/print.h"
#include "client/cli/requests.h"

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
    bool ok = true;
    LIST_EACH (summary, &listing.entries) {
        struct arena arena = {0};
        struct packed_entry packed;
        struct texts labels = labels_choose(&arena, &summary->labels, &values[FLAG_LABEL]);
        if (ok && is_chosen(summary, targets, &values[FLAG_TAG]) &&
            (labels.count || !values[FLAG_LABEL].count))
            ok = bundle_add(bundle, &arena, summary->key, &labels, &packed, error) ||
                 /* Skip an entry evicted since the listing. */
                 error->status == STATUS_NOT_CACHED;
        arena_release(&arena);
    }
    return ok && (bundle->entries ||
                  FAIL(error, STATUS_NOT_CACHED,
                       "no entry matches, so nothing was written: `kcache ls` lists them"));
}

int export_run(struct command *command)
{
    const char *path = command->arguments.operands.items[0];
    struct targets targets;
    struct bundle bundle;
    struct error error;
    if (!targets_resolve(&command->arena, &command->arguments.values[FLAG_ARCH], &targets, &error))
        return output_usage(command, "%s", error.text);
    int status = bundle_begin(&bundle, command, path);
    if (status != EXIT_OK)
        return status;

    if (!entries_export(command, &targets, &bundle, &error) || !bundle_finish(&bundle, &error))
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
