#include "client/compile/journal.h"

const char *item_outcome_name(const struct item *item)
{
    static const char *const names[] = {
        [KCACHE_OUTCOME_COMPILED] = "compiled", [KCACHE_OUTCOME_HIT] = "hit",
        [KCACHE_OUTCOME_JOINED] = "joined",     [KCACHE_OUTCOME_SEED] = "seed",
        [KCACHE_OUTCOME_REMOTE] = "remote",
    };
    size_t outcome = item->artifact ? item->artifact->outcome : 0;
    return !outcome ? "failed" : outcome < COUNT_OF(names) ? names[outcome] : "hit";
}

static const char *place_describe(struct arena *arena, const char *place)
{
    return text_equal(place, "own")      ? "the user's store"
           : text_equal(place, "shared") ? "the shared entries"
                                         : arena_format(arena, "the seed %s", place);
}

static const char *item_describe(struct arena *arena, const struct item *item)
{
    const struct plan *plan = &item->plan;
    const kcache_artifact *artifact = item->artifact;
    const char *arch = artifact ? artifact->record.arch : plan->submission.query.arch;
    const char *text =
        arena_format(arena, "%s %s %s %s", item_outcome_name(item), plan->title ? plan->title : "-",
                     text_is_empty(arch) ? "-" : arch, artifact ? artifact->key.text : "-");
    if (!artifact || !outcome_is_hit(artifact->outcome))
        LIST_EACH (reason, &item->reasons)
            text = arena_format(arena, "%s [%s: %s]", text, reason->name, reason->value);
    if (!text_is_empty(item->place))
        text = arena_format(arena, "%s [from: %s]", text, place_describe(arena, item->place));
    if (!text_is_empty(item->hidden_place))
        text = arena_format(arena, "%s [hides: another entry with this label in %s]", text,
                            place_describe(arena, item->hidden_place));
    if (item->fallback)
        text = arena_format(arena, "%s [%s: %s]", text,
                            item->privately ? "private fallback" : "not stored", item->fallback);
    if (!artifact)
        text = arena_format(arena, "%s [error: %.*s]", text, (int)strcspn(item->error.text, "\n"),
                            item->error.text);
    return text;
}

void journal_write(const kcache_client *client, const struct item *item)
{
    struct arena arena = {0};
    if (*client->settings.log)
        client_log(client, item_describe(&arena, item));
    arena_release(&arena);
}

void journal_write_bypass(const kcache_client *client, const char *title, struct pair reason)
{
    struct arena arena = {0};
    if (*client->settings.log)
        client_log(client, arena_format(&arena, "bypassed %s - - [%s: %s]", title, reason.name,
                                        reason.value));
    arena_release(&arena);
}
