/* Runs a lookup in each place that a client can see: its own entries, then the shared entries, and
 * then each seed. */
#include "daemon/store/database.h"
#include "daemon/store/entries.h"
#include "daemon/store/mirror.h"
#include "daemon/store/provenance.h"
#include "daemon/store/trusted_entry.h"
#include "proto/limits.h"

#define MAX_OPEN_SEEDS LIMIT_SEEDS

struct place {
    size_t step; /* 0 before the first place, 1 for own, 2 for shared, and then the seeds. */
    struct store *store;
    uid_t owner;
    const char *name;
};

/* Each connection keeps its most recently used seeds open. A seed is reopened if its file has been
 * replaced. */
static struct store *seed_open(struct store *store, const char *path)
{
    struct store **link = &store->seeds;
    for (size_t i = 1; *link && i < MAX_OPEN_SEEDS && !text_equal((*link)->file, path); i++)
        link = &(*link)->next;
    struct store *seed = *link;
    if (seed) {
        *link = seed->next;
        seed->next = NULL;
    }
    if (!seed || !text_equal(seed->file, path) || !store_is_current(seed)) {
        store_free(seed);
        seed = store_new(&(struct store_options){.role = STORE_BUNDLE, .path = path});
    }
    seed->next = store->seeds;
    return store->seeds = seed;
}

static bool place_next(struct store *store, const struct scope *scope, struct place *place)
{
    size_t step = place->step + (place->step == 1 && !scope->sees_shared);
    if (step < 2)
        *place = (struct place){step + 1, store, step ? OWNER_SHARED : scope->owner,
                                step ? "shared" : ""};
    else if (step - 2 < scope->seeds.count)
        *place = (struct place){step + 1, seed_open(store, scope->seeds.items[step - 2]),
                                OWNER_SHARED, scope->seeds.items[step - 2]};
    else
        return false;
    return true;
}

#define PLACE_EACH(place, store, scope)                                                            \
    for (struct place place = {0}; place_next(store, scope, &place);)

static void seed_search(const struct place *place, struct arena *arena, struct search *search)
{
    size_t damaged = search->damaged.count;
    struct error error;
    if (!entries_search(place->store, arena, place->owner, search, &error))
        LIST_PUSH(arena, &search->warnings,
                  {"seed", arena_format(arena, "a seed is unusable%s%s: %s",
                                        place->store->database ? ", " : "",
                                        place->store->database ? place->name : "", error.text)});
    else if (search->damaged.count > damaged)
        LIST_PUSH(
            arena, &search->warnings,
            {"seed", arena_format(arena, "its entry in the seed %s is damaged", place->name)});
    search->damaged.count = damaged;
    if (search->answer.outcome)
        search->answer.outcome = OUTCOME_SEED;
}

static bool is_named_seed(const struct place *place, const struct scope *scope)
{
    return place->step > 2 && place->step - 2 <= scope->named_seeds;
}

/* The state of a search that goes through the places in two rounds. */
struct walk {
    struct answer chosen;
    bool store_ok, done;
};

/* For a label, the first round searches the seeds that the client named, and the second the rest.
 */
static void round_run(struct store *store, struct arena *arena, const struct scope *scope,
                      struct search *search, bool first, struct walk *walk, struct error *error)
{
    const struct query *query = search->wanted.query;
    bool seeds_first = *query->label && query->purpose != LABEL_REMOVE;
    PLACE_EACH (place, store, scope) {
        bool named = is_named_seed(&place, scope);
        if (first != (named && seeds_first) || (query->seeds_only && !named))
            continue;

        search->answer = (struct answer){0};
        if (place.store != store)
            seed_search(&place, arena, search);
        else if (walk->store_ok)
            walk->store_ok = entries_search(store, arena, place.owner, search, error);

        if (search->answer.outcome && *query->label)
            search->answer.place = *place.name ? place.name : "own";
        if (!walk->chosen.outcome)
            walk->chosen = search->answer;
        else if (search->answer.outcome && !hash_equal(search->answer.key, walk->chosen.key))
            walk->chosen.hidden_place = search->answer.place;
        walk->done =
            (*query->label && (!walk->store_ok || reasons_blame_tier(&search->warnings))) ||
            (walk->chosen.outcome &&
             (query->purpose != LABEL_FETCH_LOGGED || walk->chosen.hidden_place));
        if (walk->done)
            return;
    }
}

/* A place that cannot be read may hold the label, so no place that ranks below it may answer for
 * one. A request by source is right wherever it is found. */
bool scope_search(struct store *store, struct arena *arena, const struct scope *scope,
                  struct search *search, struct error *error)
{
    struct walk walk = {.store_ok = true};
    *search = (struct search){search->wanted, search->request};
    if (scope->trust.is_required && search->wanted.query->purpose != LABEL_REMOVE)
        search->trust = &scope->trust;
    if (*search->wanted.query->label && scope->named_seeds)
        round_run(store, arena, scope, search, true, &walk, error);
    if (!walk.done)
        round_run(store, arena, scope, search, false, &walk, error);
    search->answer = walk.chosen;
    return walk.store_ok;
}

bool scope_neighbours(struct store *store, struct arena *arena, const struct scope *scope,
                      const struct similarity_query *similar, struct similar_entries *found,
                      struct error *error)
{
    *found = (struct similar_entries){.removal_reason = ""};
    PLACE_EACH (place, store, scope)
        if (!entries_find_similar(place.store, arena, place.owner, similar, found, error) &&
            place.store == store)
            return false;
    return true;
}

bool scope_list(struct store *store, struct arena *arena, const struct scope *scope,
                const struct filter *filter, struct listing *listing, struct error *error)
{
    struct summaries *entries = &listing->entries;
    *listing = (struct listing){0};
    PLACE_EACH (place, store, scope) {
        size_t first = entries->count;
        if (!entries_list(place.store, arena, place.owner, filter, listing, error) &&
            place.store == store)
            return false;
        for (size_t i = first; i < entries->count; i++)
            entries->items[i].place = place.name;
        if (filter->own || (filter->limit && entries->count >= filter->limit))
            break;
    }
    if (filter->limit && entries->count > filter->limit)
        entries->count = filter->limit;
    return true;
}

/* Keeps the first real failure, which is more useful than STATUS_NOT_CACHED from a later place. */
static void error_keep(struct error *kept, const struct error *error)
{
    if (!kept->status || kept->status == STATUS_NOT_CACHED)
        *kept = *error;
}

bool scope_pack(struct store *store, struct arena *arena, const struct scope *scope,
                const struct pack *packing, struct packed_entry *packed, struct error *error)
{
    struct error place_error;
    const char *fault;
    error->status = STATUS_OK;
    PLACE_EACH (place, store, scope) {
        if (entry_pack_assessed(place.store, arena, place.owner, packing, &scope->trust, packed,
                                &fault, &place_error))
            return true;
        error_keep(error, &place_error);
    }
    return false;
}

bool scope_input(struct store *store, struct arena *arena, const struct scope *scope,
                 struct hash hash, struct bytes *content, struct error *error)
{
    PLACE_EACH (place, store, scope)
        if (input_read(place.store, arena, place.owner, hash, content, error))
            return true;
    return false;
}

bool scope_put(struct store *store, const struct scope *scope, struct packed_entry *packed,
               struct bytes stat_cache, bool *added, struct error *error)
{
    struct arena arena = {0};
    bool is_own = packed->provenance.arrival == ARRIVAL_OWN;
    packed->provenance.is_trusted |= is_own;
    bool verifies = scope->trust.is_required &&
                    (!packed->provenance.is_trusted || packed->label_provenances.count);
    const char *fault = verifies ? packed_entry_assess(&arena, packed, &scope->trust) : NULL;
    if (fault)
        error_set(error, STATUS_UNTRUSTED, "entry %s %s", hash_format(packed->key).text, fault);
    packed->request_hash.size = 0;
    arena_release(&arena);
    packed->replaces |= !fault && entry_is_outranked(store, scope->owner, packed, &scope->trust);
    if (fault || store_put(store, scope->owner, packed, stat_cache, added, error))
        return !fault;

    /* An entry that cannot be stored may still be served, and so go into another entry. */
    struct error ignored;
    provenance_note_unverified(store, scope->owner, &packed->provenance);
    store->may_lack_unverified_note |= !sql_end(store, &ignored);
    return false;
}

bool scope_has_unverified(struct store *store, const struct scope *scope)
{
    if (scope->trust.is_required || scope->seeds.count)
        return !scope->trust.is_required;
    struct error ignored;
    bool has_taken = sql_number(
        store, QUERY(store, "SELECT 1 FROM counters WHERE owner IN (?, ?) AND name = ?",
                     NUMBER(scope->owner), NUMBER(OWNER_SHARED), TEXT(UNVERIFIED_COUNTER)));
    return !sql_end(store, &ignored) || has_taken || store->may_lack_unverified_note;
}

bool scope_has_entry(struct store *store, const struct scope *scope, struct hash key)
{
    struct signature signature;
    bool is_own;
    struct error ignored;
    uint64_t id = entry_id(store, scope->owner, key);
    bool has = id && (!scope->trust.is_required ||
                      !provenance_verify(store, id, "", &scope->trust, &signature, &is_own));
    return !sql_end(store, &ignored) || has;
}

bool scope_label(struct store *store, const struct scope *scope, const struct packed_entry *marks,
                 struct error *error)
{
    if (scope_has_entry(store, scope, marks->key))
        return entry_label(store, scope->owner, marks, error) &&
               (marks->tags.count || mirror_write(store, scope->owner, marks, error));
    struct arena arena = {0};
    struct packed_entry packed;
    bool added;
    bool marked = scope_pack(store, &arena, scope, &(struct pack){marks->key}, &packed, error) ||
                  FAIL(error, STATUS_NOT_CACHED, "the store could not keep the entry");
    if (marked) {
        packed.labels = marks->labels;
        packed.label_provenances = marks->label_provenances;
        packed.tags = marks->tags;
        marked = scope_put(store, scope, &packed, bytes_of("", 0), &added, error);
    }
    arena_release(&arena);
    return marked;
}
