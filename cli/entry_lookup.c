#include "cli/entry_lookup.h"

#include "cli/output/print.h"
#include "cli/requests.h"
#include "client/artifact.h"
#include "client/gpu/detect_arch.h"
#include "lib/base/file.h"
#include "lib/cuda/arch.h"
#include "proto/limits.h"

#include <fnmatch.h>

bool arch_flag_parse(struct command *command, const char **arch, struct error *error)
{
    struct targets targets;
    if (!filter_targets_resolve(&command->arena, &command->arguments.values[FLAG_ARCH], &targets,
                                error))
        return false;
    *arch = targets.count ? targets.items[0].arch : "";
    return targets.count <= 1 ||
           FAIL(error, STATUS_INVALID, "%s takes one architecture at a time", command->name);
}

/* Runs the filter only if the listing is still empty, so that the first filter to match decides. */
static bool listing_try(struct command *command, struct filter filter, struct listing *listing,
                        struct error *error)
{
    return listing->entries.count ||
           command_call(command, MESSAGE_LIST, &filter, MESSAGE_LISTING, listing, error);
}

/* The other commands only describe an entry, so they show one that is not trusted too. */
static bool command_takes_code(const struct command *command)
{
    return text_equal(command->name, "get");
}

/* No signature covers an entry's path, so under trusted keys it selects only the user's own code.
 */
static bool path_entries_list(struct command *command, struct filter filter,
                              struct listing *listing, struct error *error)
{
    if (listing->entries.count)
        return true;
    if (!listing_try(command, filter, listing, error))
        return false;
    if (listing->entries.count && listing->entries.items->arrival != ARRIVAL_OWN &&
        command_takes_code(command) && *command->client->settings.trusted_keys)
        listing->entries.count = 0;
    return true;
}

/* Lists the entries of a source file. Entries that match both its path and its text come first.
 * Failing that, the text alone is tried, whatever its path was, and then the path alone. */
static bool file_entries_list(struct command *command, const char *path, struct filter filter,
                              struct listing *listing, struct error *error)
{
    struct loaded_file file;
    struct error ignored;
    bool readable = file_load(&command->arena, path, LIMIT_FILE_BYTES, NULL, &file, &ignored);
    struct filter by_path = filter;
    struct filter by_text = filter;
    by_path.origin = path_resolve(&command->arena, path);
    if (readable)
        by_text.source = hash_of(bytes_skip_bom(file.content));
    struct filter by_both = by_path;
    by_both.source = by_text.source;

    /* If there is no such file, the argument may still be an entry's name, as `kcache ls` shows
     * it. */
    struct filter by_name = filter;
    by_name.name_pattern = path;
    return listing_try(command, by_both, listing, error) &&
           (!readable || listing_try(command, by_text, listing, error)) &&
           path_entries_list(command, by_path, listing, error) &&
           (readable || strpbrk(path, "*?[") || listing_try(command, by_name, listing, error));
}

/* Chooses the architecture for which to look up a label. The value of -a comes first, then the
 * label's only architecture, and then the GPU's. */
static bool label_arch_choose(struct command *command, const char *label,
                              const struct summaries *entries, const char **arch,
                              struct error *error)
{
    bool one_arch = true;
    LIST_EACH (summary, entries)
        one_arch &= text_equal(summary->arch, entries->items[0].arch);
    struct arch gpu = {0};
    if (!**arch && one_arch)
        *arch = entries->items[0].arch;
    else if (!**arch && arch_detect(command->client, 0, &gpu.number, error))
        *arch = arena_text(&command->arena, arch_format(gpu).text);
    return **arch || FAIL(error, STATUS_INVALID,
                          "@%s is there for several architectures: name one with -a", label);
}

/* A listing passes over a seed that cannot be read, whereas a lookup reports it. */
static bool places_check(const struct answer *answer, const char *label, struct error *error)
{
    LIST_EACH (reason, &answer->reasons)
        if (reason_is_tier_error(reason))
            return FAIL(error, STATUS_NOT_CACHED, "%s; nothing before it has the label '%s'",
                        reason->value, label);
    return true;
}

static bool label_fail(struct command *command, const char *label, struct error *error)
{
    struct query query = {.arch = "", .label = label, .purpose = LABEL_INSPECT};
    struct answer answer = {0};
    if (*label && !command_call(command, MESSAGE_LOOKUP, &query, MESSAGE_ANSWER, &answer, error))
        return false;
    return places_check(&answer, label, error) &&
           FAIL(error, STATUS_NOT_CACHED, "there is no label '%s': `kcache ls` lists them", label);
}

/* Selects a label's entry. If there is a choice, the daemon decides, with the same lookup that
 * kcache_fetch makes. */
static bool label_select(struct command *command, const char *label, const char *arch,
                         struct entry *entry, struct error *error)
{
    struct listing listing = {0};
    if (!listing_try(command, (struct filter){.label = label, .order = SORT_ARCH}, &listing, error))
        return false;
    if (!listing.entries.count || !*label)
        return label_fail(command, label, error);

    bool removes = text_equal(command->name, "rm");
    struct query query = {.arch = arch,
                          .label = label,
                          .purpose = removes ? LABEL_REMOVE : LABEL_INSPECT,
                          .seeds_only = command->client->settings.labels_from_seeds && !removes};
    const struct summary *first = listing.entries.items;
    if (listing.entries.count == 1 && !query.seeds_only && !command_takes_code(command) &&
        (removes || !command->client->settings.seeds.count) &&
        (!*arch || text_equal(arch, first->arch))) {
        *entry = (struct entry){.summary = *first};
        return true;
    }

    struct answer answer;
    if (!label_arch_choose(command, label, &listing.entries, &query.arch, error) ||
        !command_call(command, MESSAGE_LOOKUP, &query, MESSAGE_ANSWER, &answer, error))
        return false;
    LIST_EACH (summary, &listing.entries) {
        if (answer.outcome && hash_equal(summary->key, answer.key)) {
            *entry = (struct entry){.summary = *summary};
            return true;
        }
    }
    if (!places_check(&answer, label, error))
        return false;
    if (answer.reasons.count && text_equal(answer.reasons.items[0].name, "untrusted"))
        return FAIL(error, STATUS_NOT_CACHED, "@%s is untrusted: %s", label,
                    answer.reasons.items[0].value);
    return FAIL(error, STATUS_NOT_CACHED,
                "@%s has no entry%s that %s can run, though it is there for %s", label,
                query.seeds_only ? " in the seeds" : "", query.arch, first->arch);
}

static bool entry_select_for(struct command *command, const char *text, const char *arch,
                             struct entry *entry, struct error *error)
{
    struct filter filter = {.arch = arch, .order = SORT_USED, .limit = 1};
    struct listing listing = {0};
    struct hash ignored;
    if (!*text)
        return FAIL(error, STATUS_INVALID, "an empty word names no entry");
    if (text[0] == '@')
        return label_select(command, text + 1, filter.arch, entry, error);

    struct filter by_key = {.key_prefix = text, .arch = filter.arch, .limit = 2};
    if (hash_parse(text, 0, &ignored) && !listing_try(command, by_key, &listing, error))
        return false;
    if (listing.entries.count > 1 &&
        !hash_equal(listing.entries.items[0].key, listing.entries.items[1].key))
        return FAIL(error, STATUS_INVALID,
                    "several keys start with %s, such as %s and %s: give more of it", text,
                    hash_format(listing.entries.items[0].key).text,
                    hash_format(listing.entries.items[1].key).text);
    if (!listing.entries.count && !file_entries_list(command, text, filter, &listing, error))
        return false;
    if (!listing.entries.count)
        return FAIL(error, STATUS_NOT_CACHED,
                    "there is no entry for '%s'%s%s: `kcache ls` lists them", text,
                    *filter.arch ? " and " : "", filter.arch);
    *entry = (struct entry){.summary = listing.entries.items[0]};
    return true;
}

static bool entry_fetch_for(struct command *command, const char *arch, struct entry *entry,
                            struct error *error)
{
    struct arena *arena = &command->arena;
    struct packed_entry packed = {0};
    bool fetched =
        command_call(command, MESSAGE_PACK,
                     &(struct pack){entry->summary.key, true, !command_takes_code(command)},
                     MESSAGE_PACKED_ENTRY, &packed, error) &&
        record_decode(arena, &request_schema, packed.request, &entry->request, error) &&
        record_decode(arena, &manifest_schema, packed.manifest, &entry->manifest, error) &&
        record_decode(arena, &artifact_schema, packed.artifact, &entry->artifact, error);
    if (fetched && command_takes_code(command) && *command->client->settings.trusted_keys &&
        (!hash_equal(packed.source_hash, entry->summary.source) ||
         !text_equal(entry->artifact.name, entry->summary.name)))
        return FAIL(error, STATUS_UNTRUSTED, "entry %s is listed as another than was signed",
                    hash_format(packed.key).text);
    entry->source = packed.source;
    entry->lacks = packed.lacks;
    entry->is_trusted = packed.provenance.is_trusted;
    if (fetched)
        artifact_restrict(&entry->artifact, arch);
    return fetched;
}

bool entry_select(struct command *command, const char *text, struct entry *entry,
                  struct error *error)
{
    const char *arch;
    return arch_flag_parse(command, &arch, error) &&
           entry_select_for(command, text, arch, entry, error);
}

bool entry_fetch(struct command *command, struct entry *entry, struct error *error)
{
    const char *arch;
    return arch_flag_parse(command, &arch, error) && entry_fetch_for(command, arch, entry, error);
}

bool entry_load(struct command *command, const char *text, const char *arch, struct entry *entry,
                struct error *error)
{
    return entry_select_for(command, text, arch, entry, error) &&
           entry_fetch_for(command, arch, entry, error);
}

bool input_fetch(struct command *command, struct hash hash, struct bytes *content,
                 struct error *error)
{
    struct content reply;
    if (!command_call(command, MESSAGE_INPUT, &(struct reference){hash}, MESSAGE_CONTENT, &reply,
                      error))
        return false;
    *content = arena_copy(&command->arena, reply.bytes);
    return true;
}

const char *arrival_name(uint64_t arrival)
{
    static const char *const names[] = {[ARRIVAL_UNKNOWN] = "unknown",
                                        [ARRIVAL_OWN] = "here",
                                        [ARRIVAL_DERIVED] = "derived",
                                        [ARRIVAL_REMOTE] = "remote",
                                        [ARRIVAL_BUNDLE] = "bundle"};
    return names[arrival < COUNT_OF(names) ? arrival : ARRIVAL_UNKNOWN];
}

const char *signer_abbreviate(struct arena *arena, const char *signer)
{
    const char *own = text_after(signer, "MCowBQYDK2VwAyEA"); /* Every Ed25519 key starts so. */
    return arena_format(arena, "%.8s", own ? own : signer);
}

json_t *summary_json(const struct summary *summary)
{
    return json_pack("{ss sb so so so so so so so so ss ss ss so}", "key",
                     hash_format(summary->key).text, "added", summary->added, "place",
                     json_text(*summary->place ? summary->place : NULL), "labels",
                     json_texts(&summary->labels), "tags", json_texts(&summary->tags), "name",
                     json_text(summary->name), "arch", json_text(summary->arch), "bytes",
                     json_count(summary->bytes), "hits", json_count(summary->hits), "file",
                     json_text(*summary->origin ? summary->origin : NULL), "created",
                     printable_date(summary->created).text, "used",
                     printable_date(summary->used).text, "from", arrival_name(summary->arrival),
                     "signer", json_text(*summary->signer ? summary->signer : NULL));
}

bool operands_expand(struct command *command, struct texts *names, struct error *error)
{
    struct arena *arena = &command->arena;
    LIST_EACH (operand, &command->arguments.operands) {
        struct listing listing = {0};
        struct texts labels = {0};
        const char *pattern = **operand == '@' && strpbrk(*operand, "*?") ? *operand + 1 : NULL;
        if (pattern &&
            !command_call(command, MESSAGE_LIST, &(struct filter){.label_pattern = pattern},
                          MESSAGE_LISTING, &listing, error))
            return false;
        LIST_EACH (summary, &listing.entries)
            LIST_EACH (label, &summary->labels)
                if (fnmatch(pattern, *label, 0) == 0)
                    LIST_PUSH(arena, &labels, arena_format(arena, "@%s", *label));
        texts_sort_unique(&labels);
        if (!labels.count)
            LIST_PUSH(arena, names, *operand);
        LIST_EACH (label, &labels)
            LIST_PUSH(arena, names, *label);
    }
    return true;
}
