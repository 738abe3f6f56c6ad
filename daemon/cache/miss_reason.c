#include "daemon/cache/miss_reason.h"

#include "lib/base/buffer.h"
#include "proto/limits.h"

#include <limits.h>

#define SHOWN_ITEMS 4
/* Any option may be the one that the user overlooked, so far more of those are shown. */
#define SHOWN_OPTIONS 256

/* An ordinary miss must stay cheap, so it is compared only with this many of the newest entries. */
#define RECENT_ENTRIES 16

/* The number of items that differ decides only between entries of equal weight. */
#define WEIGHT_SCALE 1024

struct comparison {
    struct arena *arena;
    struct pairs reasons;
    unsigned distance;
    bool lacks_source; /* The entry lacks the text of its source and its in-memory headers. */
};

/* The greater the weight, the less likely it is that the user meant an entry with this
 * difference. */
static void difference_add(struct comparison *comparison, unsigned weight, const char *kind,
                           const char *detail)
{
    comparison->distance += weight * WEIGHT_SCALE;
    LIST_PUSH(comparison->arena, &comparison->reasons, {kind, detail});
}

static bool texts_equal(const struct texts *a, const struct texts *b)
{
    bool equal = a->count == b->count;
    for (size_t i = 0; equal && i < a->count; i++)
        equal = text_equal(a->items[i], b->items[i]);
    return equal;
}

/* Returns the first `limit` + 1 items of `list` that are not in `other`. */
static struct texts texts_missing(struct arena *arena, const struct texts *list,
                                  const struct texts *other, size_t limit)
{
    struct texts missing = {0};
    for (size_t i = 0; i < list->count && missing.count <= limit; i++) {
        /* The lists are usually in the same order, so the search starts at the same index and wraps
         * round. */
        bool found = false;
        for (size_t j = 0; !found && j < other->count; j++)
            found = text_equal(list->items[i], other->items[(i + j) % other->count]);
        if (!found)
            LIST_PUSH(arena, &missing, list->items[i]);
    }
    return missing;
}

static void items_append(struct buffer *text, const char *verb, const struct texts *items,
                         size_t limit)
{
    buffer_append_text(text, items->count ? verb : "");
    for (size_t i = 0; i < items->count; i++) {
        const char *item = i < limit ? items->items[i] : "and more";
        buffer_append_text(text, " ");
        buffer_append(text, item, strnlen(item, 200));
    }
}

static void texts_compare(struct comparison *comparison, const char *kind, const char *what,
                          const struct texts *now, const struct texts *before)
{
    if (texts_equal(now, before))
        return;
    struct arena *arena = comparison->arena;
    size_t limit = text_equal(kind, "option") ? SHOWN_OPTIONS : SHOWN_ITEMS;
    struct texts added = texts_missing(arena, now, before, limit);
    struct texts removed = texts_missing(arena, before, now, limit);
    struct buffer text = {0};
    buffer_append_text(&text, arena_format(arena, "the %s differ: ", what));
    items_append(&text, "added", &added, limit);
    items_append(&text, added.count ? "; removed" : "removed", &removed, limit);
    if (!added.count && !removed.count)
        buffer_append_text(&text, now->count == before->count ? "same ones, in another order"
                                                              : "one is repeated");
    comparison->distance += (unsigned)(added.count + removed.count);
    difference_add(comparison, added.count + removed.count > 1 ? 3 : 2, kind,
                   buffer_finish_text(&text, arena));
}

static struct texts variables_format(struct arena *arena, const struct pairs *variables)
{
    struct texts texts = {0};
    LIST_EACH (variable, variables)
        LIST_PUSH(arena, &texts, arena_format(arena, "%s=%s", variable->name, variable->value));
    return texts;
}

static void headers_compare(struct comparison *comparison, const struct pairs *now,
                            const struct pairs *then)
{
    struct arena *arena = comparison->arena;
    struct texts names[2] = {{0}};
    LIST_EACH (header, now)
        LIST_PUSH(arena, &names[0], header->name);
    LIST_EACH (header, then)
        LIST_PUSH(arena, &names[1], header->name);
    texts_compare(comparison, "header", "in-memory headers", &names[0], &names[1]);
    if (!texts_equal(&names[0], &names[1]) || comparison->lacks_source)
        return;
    for (size_t i = 0, shown = 0; i < now->count && shown < SHOWN_ITEMS; i++) {
        if (text_equal(now->items[i].value, then->items[i].value))
            continue;
        difference_add(comparison, 2, "header",
                       arena_format(arena, "the in-memory header %s changed", now->items[i].name));
        shown++;
    }
}

static void requests_compare(struct comparison *comparison, const struct request *now,
                             const struct request *then)
{
    struct arena *arena = comparison->arena;
    if (now->inputs.count != then->inputs.count)
        difference_add(comparison, 6, "input", "the number of inputs differs");
    for (size_t i = 0, shown = 0; now->inputs.count == then->inputs.count && i < now->inputs.count;
         i++)
        if (!hash_equal(now->inputs.items[i], then->inputs.items[i]) && shown++ < SHOWN_ITEMS)
            difference_add(comparison, 4, "input",
                           arena_format(arena, "input number %zu changed", i + 1));
    if (now->rewrite != then->rewrite) {
        difference_add(comparison, 4, "option",
                       !now->rewrite    ? "this request is raw, and the entry's was not"
                       : !then->rewrite ? "the entry's request was raw, and this one is not"
                                        : "kcache 1.0 made the entry, and read sources otherwise; "
                                          "a label still fetches it");
        return;
    }
    if (now->default_arch != then->default_arch)
        difference_add(comparison, 2, "option", "only one of the two names its architecture");
    texts_compare(comparison, "option", "options", &now->options, &then->options);
    headers_compare(comparison, &now->headers, &then->headers);
    texts_compare(comparison, "expression", "name expressions", &now->expressions,
                  &then->expressions);

    struct texts variables[] = {variables_format(arena, &now->environment),
                                variables_format(arena, &then->environment)};
    texts_compare(comparison, "environment", "variables", &variables[0], &variables[1]);
    if (!text_equal(now->name, then->name))
        difference_add(comparison, 4, "name",
                       arena_format(arena, "the program was named '%s', and is now '%s'",
                                    then->name, now->name));
    if (*now->folder && *then->folder && !text_equal(now->folder, then->folder))
        difference_add(comparison, 2, "folder",
                       arena_format(arena, "these options record the working folder, which was %s",
                                    then->folder));
}

static const char *toolchains_describe(struct arena *arena, const struct request *request,
                                       const char *then, const char *now)
{
    if (request->kind == JOB_MEMOIZE)
        return arena_format(arena, "it was made by %s, and this is %s", then, now);
    if (request->kind == JOB_TOOL || request->kind == JOB_NVCC)
        return arena_format(arena, "it was made by %s, and %s is another build", then, now);
    return arena_format(
        arena, "it was made by another build of %s than %s; KCACHE_ANY_NVRTC=1 accepts that", then,
        now);
}

static void neighbour_compare(struct comparison *comparison, const struct submission *submission,
                              const struct request *request, struct hash source,
                              const struct neighbour *neighbour)
{
    struct arena *arena = comparison->arena;
    const struct query *query = &submission->query;
    bool same_file = *submission->origin && text_equal(submission->origin, neighbour->origin);
    comparison->distance =
        !same_file && !hash_equal(query->digest, neighbour->digest) ? WEIGHT_SCALE : 0;

    if (!hash_equal(source, neighbour->source))
        difference_add(comparison, 6, "source", "the source changed");
    if (!hash_equal(query->digest, neighbour->digest))
        requests_compare(comparison, request, &neighbour->request);
    if (!hash_equal(query->digest, neighbour->digest) && !comparison->reasons.count &&
        comparison->lacks_source && request->headers.count)
        difference_add(
            comparison, 2, "header",
            "an in-memory header changed, but the entry cannot say which: " NO_SOURCE_TEXT);
    if (!text_equal(query->arch, neighbour->arch))
        difference_add(comparison, 2, "arch",
                       arena_format(arena, "it is cached for %s, but not for %s", neighbour->arch,
                                    query->arch));
    if (build_is_foreign(neighbour->build, query) && !query->any_build)
        difference_add(
            comparison, 1, "toolchain",
            toolchains_describe(arena, request, neighbour->toolchain, submission->library));
    if (!comparison->reasons.count && (neighbour->lacks & STRIPPED_OUTPUT))
        difference_add(
            comparison, 1, "stripped",
            "its PTX or its log was stripped, so it is served only by label, in cached-only "
            "mode or with KCACHE_ANY_NVRTC=1");
}

static const char *removal_reason_describe(const char *removal_reason)
{
    if (text_equal(removal_reason, "evicted"))
        return "its entry was evicted to keep the store within KCACHE_MAX_SIZE, or by kcache gc";
    return text_equal(removal_reason, "removed")
               ? "its entry was removed by kcache rm or kcache clear"
               : "its entry was damaged, and has been dropped";
}

bool miss_reason_make(struct store *store, struct arena *arena, const struct scope *scope,
                      const struct submission *submission, const struct search *search,
                      struct answer *answer, struct error *error)
{
    if (submission->rejections.count && *submission->cause.name) {
        answer->nearest = submission->rejections.items[0].key;
        LIST_PUSH(arena, &answer->reasons, submission->cause);
        return true;
    }

    if (search->outdated) {
        LIST_PUSH(arena, &answer->reasons, {"outdated", OUTDATED_TEXT});
        return true;
    }

    struct request request;
    struct similar_entries near;
    if (!record_decode(arena, &request_schema, submission->request, &request, error))
        return false;
    struct hash source = hash_of(bytes_of_text(request.source));
    bool named = *request.name && !text_equal(request.name, DEFAULT_PROGRAM_NAME);
    struct similarity_query similar = {&submission->query, named ? request.name : "", source,
                                       submission->mode == SUBMIT_EXPLAIN ? LIMIT_VARIANTS
                                                                          : RECENT_ENTRIES};
    if (!scope_neighbours(store, arena, scope, &similar, &near, error))
        return false;

    const char *removal_reason = search->damaged.count ? "damaged" : near.removal_reason;
    unsigned min = UINT_MAX;
    LIST_EACH (neighbour, &near.entries) {
        struct comparison comparison = {arena, .lacks_source = neighbour->lacks & STRIPPED_SOURCE};
        bool related = *request.source || text_equal(request.name, neighbour->request.name);
        if (!related || request.kind != neighbour->request.kind)
            continue;
        neighbour_compare(&comparison, submission, &request, source, neighbour);
        if (comparison.reasons.count && comparison.distance < min) {
            min = comparison.distance;
            answer->reasons = comparison.reasons;
            answer->nearest = neighbour->key;
        }
    }
    if (*removal_reason) {
        /* The removal explains the miss, so differences from other entries are dropped. A
         * difference in the toolchain alone is kept, because a setting would let that entry be
         * served. */
        struct pairs others = answer->reasons;
        answer->reasons = (struct pairs){0};
        answer->nearest = (struct hash){{0}};
        LIST_PUSH(arena, &answer->reasons,
                  {removal_reason, removal_reason_describe(removal_reason)});
        if (others.count == 1 && text_equal(others.items[0].name, "toolchain"))
            LIST_PUSH(arena, &answer->reasons, others.items[0]);
    }
    if (!answer->reasons.count)
        LIST_PUSH(arena, &answer->reasons, {"new", "no entry has this name or this source"});
    return true;
}

const char *miss_reason_cause(const struct answer *answer)
{
    /* An answer has no reasons only if the search of the store failed. */
    return answer->reasons.count ? answer->reasons.items[0].name : "damaged";
}
