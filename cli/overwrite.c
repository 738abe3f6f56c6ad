#include "cli/overwrite.h"

#include "client/transport/route.h"
#include "client/transport/rpc.h"
#include "lib/base/table.h"

uint64_t recipe_number(struct recipe recipe)
{
    return (hash_short_of(bytes_of_text(recipe.text)) >> 1) | 1; /* SQLite's integers are signed. */
}

static bool was_made_by(struct command *command, struct connection *bundle, struct recipe recipe)
{
    struct counters counters = {0};
    struct error ignored;
    connection_request(bundle, MESSAGE_STATS, NULL, &command->arena, MESSAGE_COUNTERS, &counters,
                       &ignored);
    LIST_EACH (counter, &counters.list)
        if (text_equal(counter->name, RECIPE_COUNTER))
            return counter->value == recipe_number(recipe);
    return false;
}

/* Lists what a successor must have too: each label, and each added entry. A compiled entry with no
 * label needs only some entry of the same name, and only if `with_compiled` is set. */
static struct texts holdings_list(struct arena *arena, const struct listing *listing,
                                  bool with_compiled, bool all_names)
{
    struct texts holdings = {0};
    LIST_EACH (summary, &listing->entries) {
        LIST_EACH (label, &summary->labels)
            LIST_PUSH(arena, &holdings,
                      arena_format(arena, "the label %s for %s", *label, summary->arch));
        if (summary->added)
            LIST_PUSH(arena, &holdings,
                      arena_format(arena, "the added entry %s", hash_format(summary->key).text));
        else if (all_names || (with_compiled && !summary->labels.count))
            LIST_PUSH(arena, &holdings,
                      arena_format(arena, "an entry of %s for %s", summary->name, summary->arch));
    }
    return holdings;
}

static const char *first_missing(struct arena *arena, const struct texts *wanted,
                                 const struct texts *present)
{
    struct table table = {0};
    const char *missing = NULL;
    LIST_EACH (text, present)
        if (!table_find(&table, bytes_of_text(*text)))
            table_add(&table, arena_new(arena, 1, sizeof(struct table_link)), bytes_of_text(*text),
                      text);
    LIST_EACH (text, wanted)
        if (!missing && !table_find(&table, bytes_of_text(*text)))
            missing = *text;
    table_clear(&table);
    return missing;
}

bool overwrite_check(struct command *command, const char *path, struct connection *successor,
                     struct recipe recipe, struct error *error)
{
    struct arena *arena = &command->arena;
    struct filter all = {.own = true};
    struct listing before;
    struct listing after;
    struct error cause;
    struct connection *old = connection_to_bundle(command->client, path, false, &cause);
    bool listed =
        old && connection_request(old, MESSAGE_LIST, &all, arena, MESSAGE_LISTING, &before, &cause);
    bool same = listed && was_made_by(command, old, recipe);
    if (!listed)
        error_set(error, STATUS_IO,
                  "%s was not written, because the bundle there cannot be read (%s): --replace "
                  "overwrites it",
                  path, cause.text);
    bool checked = listed && connection_request(successor, MESSAGE_LIST, &all, arena,
                                                MESSAGE_LISTING, &after, error);
    if (checked && !(same && recipe.is_whole)) {
        struct texts wanted = holdings_list(arena, &before, !same, false);
        struct texts present = holdings_list(arena, &after, true, true);
        const char *missing = first_missing(arena, &wanted, &present);
        checked = !missing || FAIL(error, STATUS_INVALID,
                                   "%s was not written, because the bundle there has %s, which the "
                                   "new one lacks: name another file, or pass --replace",
                                   path, missing);
    }
    connections_free(old);
    return checked;
}
