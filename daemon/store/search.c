/* Finds the stored entry that answers a query, and the similar entries that help to explain a
 * miss. */
#include "daemon/store/blobs.h"
#include "daemon/store/entries.h"
#include "daemon/store/labels.h"
#include "daemon/store/provenance.h"
#include "proto/limits.h"

#include <stdlib.h>

struct candidate {
    struct entry_info info;
    enum entry_info_fit fit;
    bool foreign;
    uint64_t id, used, checksum;
    struct hash digest, manifest, artifact;
};
struct candidates LIST_OF(struct candidate);

enum verdict {
    VERDICT_SERVE,
    VERDICT_SKIP,
    VERDICT_OUTDATED,
    VERDICT_DAMAGED,
    VERDICT_UNTRUSTED,
};

static int candidate_compare(const void *left, const void *right)
{
    const struct candidate *a = left;
    const struct candidate *b = right;
    if (a->fit != b->fit)
        return a->fit > b->fit ? -1 : 1;
    if (a->foreign != b->foreign)
        return a->foreign ? 1 : -1;
    return (a->used < b->used) - (a->used > b->used);
}

/* Which of a request's entries one pass of a search reads. */
enum pass {
    PASS_ALL,
    PASS_WITH_HEADER, /* The entries that hold the header that the client last reported. */
    PASS_UNINDEXED,   /* The entries that hold no headers, and the newest few. */
};

#define FEW_VARIANTS 16

static const struct dependency *last_seen(const struct search_criteria *wanted)
{
    return &wanted->rejections->items[wanted->rejections->count - 1].seen;
}

/* A client rejects an entry at the first path that differs. The compiler is deterministic, so any
 * entry that suits this client reached that path too, and holds the client's version of the file.
 * That finds the right entry among any number of variants, without reading their manifests. */
static bool header_narrows_search(struct store *store, uid_t owner,
                                  const struct search_criteria *wanted)
{
    const struct query *query = wanted->query;
    return wanted->rejections->count && last_seen(wanted)->kind == PATH_FILE &&
           !wanted->compatible && !query->any_build && *query->build &&
           sql_number(store, QUERY(store,
                                   "SELECT 1 FROM entries WHERE owner = ? AND digest = ?"
                                   " LIMIT 1 OFFSET ?",
                                   NUMBER(owner), HASH(query->digest), NUMBER(FEW_VARIANTS)));
}

static sqlite3_stmt *candidates_select(struct store *store, uid_t owner,
                                       const struct search_criteria *wanted, enum pass pass)
{
    const struct query *query = wanted->query;
#define CANDIDATE                                                                                  \
    "SELECT id, used, key, manifest, artifact, entries.arch, build, next_arch, digest, lacks"
    if (*query->label)
        return QUERY(store,
                     CANDIDATE ", seal FROM labels JOIN entries ON id = entry"
                               " WHERE labels.owner = ? AND labels.name = ?",
                     NUMBER(owner), TEXT(query->label));
    if (pass == PASS_WITH_HEADER)
        return QUERY(store,
                     CANDIDATE ", 0 FROM (SELECT entry FROM uses WHERE blob ="
                               " (SELECT id FROM blobs WHERE owner = ? AND hash = ?))"
                               " CROSS JOIN entries ON id = entry WHERE digest = ?",
                     NUMBER(owner), HASH(last_seen(wanted)->content), HASH(query->digest));
    if (pass == PASS_UNINDEXED)
        return QUERY(store,
                     CANDIDATE ", 0 FROM entries WHERE owner = ?1 AND digest = ?2 AND (lacks & ?3"
                               " OR id IN (SELECT id FROM entries WHERE owner = ?1 AND digest = ?2"
                               " ORDER BY id DESC LIMIT ?4))",
                     NUMBER(owner), HASH(query->digest), NUMBER(STRIPPED_HEADERS),
                     NUMBER(FEW_VARIANTS));
    return QUERY(store, CANDIDATE ", 0 FROM entries WHERE owner = ? AND digest = ?", NUMBER(owner),
                 HASH(query->digest));
}

static struct candidates candidates_list(struct store *store, struct arena *arena, uid_t owner,
                                         struct search *search, enum pass pass)
{
    struct candidates list = {0};
    sqlite3_stmt *row = candidates_select(store, owner, &search->wanted, pass);
    while (sql_row(store, row)) {
        struct candidate candidate = {
            .id = column_number(row, 0),
            .used = column_number(row, 1),
            .info.key = column_hash(row, 2),
            .manifest = column_hash(row, 3),
            .artifact = column_hash(row, 4),
            .info.arch = column_text(arena, row, 5),
            .info.build = column_text(arena, row, 6),
            .info.next_arch = column_number(row, 7),
            .digest = column_hash(row, 8),
            .info.lacks = column_number(row, 9),
            .checksum = column_number(row, 10),
        };
        candidate.fit = entry_info_fit(&candidate.info, &search->wanted);
        candidate.foreign = build_is_foreign(candidate.info.build, search->wanted.query);
        if (candidate.fit)
            LIST_PUSH(arena, &list, candidate);
    }
    if (list.count)
        qsort(list.items, list.count, sizeof *list.items, candidate_compare);
    return list;
}

static enum verdict candidate_manifest_read(struct store *store, struct arena *arena, uid_t owner,
                                            const struct search_criteria *wanted, struct hash hash,
                                            struct bytes *encoded)
{
    struct arena scratch = {0};
    enum verdict verdict = VERDICT_SERVE;
    if (!blob_read(store, &scratch, owner, hash, encoded))
        verdict = VERDICT_DAMAGED;
    else if (manifest_is_ruled_out(*encoded, wanted))
        verdict = VERDICT_SKIP;
    else
        *encoded = arena_copy(arena, *encoded);
    arena_release(&scratch);
    return verdict;
}

/* Returns true if the entry may have read a `#pragma once` header twice (see
 * artifact_suspect_links). A header that was stripped from the entry is assumed to have the pragma.
 */
static bool is_outdated(struct store *store, struct arena *arena, uid_t owner,
                        const struct artifact *artifact, struct bytes manifest)
{
    struct hashes links = artifact_suspect_links(arena, artifact, manifest);
    struct bytes text;
    LIST_EACH (link, &links)
        if (!blob_read(store, arena, owner, *link, &text) || bytes_hold(text, "once"))
            return true;
    return false;
}

/* Reads a candidate and checks it for damage. A blob's hash verifies the blob. The entry's key
 * verifies the row that points to the blob. */
static enum verdict candidate_read(struct store *store, struct arena *arena, uid_t owner,
                                   const struct search_criteria *wanted,
                                   const struct candidate *candidate, struct answer *answer,
                                   uint64_t *rank)
{
    const struct entry_info *info = &candidate->info;
    const char *label = wanted->query->label;
    /* A lookup by label serves the entry even if the files in its manifest have changed. */
    enum verdict verdict = !*label ? candidate_manifest_read(store, arena, owner, wanted,
                                                             candidate->manifest, &answer->manifest)
                           : label_checksum(label, info->key) == candidate->checksum
                               ? VERDICT_SERVE
                               : VERDICT_DAMAGED;
    if (verdict != VERDICT_SERVE)
        return verdict;

    struct artifact claimed = {.digest = *label ? candidate->digest : wanted->query->digest,
                               .arch = info->arch,
                               .build = info->build};
    struct artifact actual;
    struct error ignored;
    if (!blob_read(store, arena, owner, candidate->artifact, &answer->artifact) ||
        !record_decode(arena, &artifact_schema, answer->artifact, &actual, &ignored) ||
        !hash_equal(entry_key(&claimed, candidate->manifest), info->key) ||
        !hash_equal(actual.digest, claimed.digest) || !text_equal(actual.arch, info->arch) ||
        !text_equal(actual.build, info->build) || actual.next_arch != info->next_arch)
        return VERDICT_DAMAGED;

    if (is_outdated(store, arena, owner, &actual, answer->manifest))
        return VERDICT_OUTDATED;
    *rank = entry_info_rank(info, &actual, wanted);

    /* A stat cache lets a client skip a dependency, so a bundle may not supply one. */
    if (answer->manifest.size && store->options.role == STORE_CACHE) {
        sqlite3_stmt *row =
            QUERY(store, "SELECT memo FROM memos WHERE entry = ?", NUMBER(candidate->id));
        if (sql_row(store, row))
            answer->stat_cache = arena_copy(arena, column_bytes(row, 0));
    }
    answer->foreign = candidate->foreign;
    return VERDICT_SERVE;
}

/* As candidate_read, for an entry from outside. It unpacks no more than the signature allows, and
 * keeps nothing of an entry that it refuses. */
static enum verdict signed_candidate_read(struct store *store, struct arena *arena, uid_t owner,
                                          const struct search *search,
                                          const struct candidate *candidate,
                                          const struct signature *signature, struct answer *answer,
                                          uint64_t *rank)
{
    struct arena scratch = {0};
    uint64_t budget = signature_size(signature);
    store->budget = &budget;
    enum verdict verdict =
        candidate_read(store, &scratch, owner, &search->wanted, candidate, answer, rank);
    store->budget = NULL;
    struct packed_entry read = {answer->key, .manifest = answer->manifest,
                                .artifact = answer->artifact, .lacks = candidate->info.lacks};
    if ((verdict == VERDICT_SERVE && signature_check_answer(signature, &read, search->request)) ||
        (verdict == VERDICT_DAMAGED && store->options.role == STORE_BUNDLE))
        verdict = VERDICT_UNTRUSTED;
    struct bytes *const parts[] = {&answer->manifest, &answer->artifact, &answer->stat_cache};
    for (size_t i = 0; verdict == VERDICT_SERVE && i < COUNT_OF(parts); i++)
        *parts[i] = arena_copy(arena, *parts[i]);
    arena_release(&scratch);
    return verdict;
}

static enum verdict trusted_candidate_read(struct store *store, struct arena *arena, uid_t owner,
                                           struct search *search, const struct candidate *candidate,
                                           struct answer *answer, uint64_t *rank)
{
    const char *label = search->wanted.query->label;
    struct signature signature;
    bool is_own;
    const char *subject = "its entry";
    const char *fault =
        provenance_verify(store, candidate->id, "", search->trust, &signature, &is_own);
    if (!fault && *label) {
        subject = "the label";
        fault = provenance_verify_label(store, candidate->id, label, search->trust, answer->key,
                                        is_own ? NULL : &signature);
    }
    if (!fault && is_own)
        return candidate_read(store, arena, owner, &search->wanted, candidate, answer, rank);
    /* A digest cannot vouch for a request, so the client must send the whole of it. */
    if (!fault && !*label && !search->request.size)
        return VERDICT_SKIP;
    if (!fault) {
        enum verdict verdict =
            signed_candidate_read(store, arena, owner, search, candidate, &signature, answer, rank);
        if (verdict != VERDICT_UNTRUSTED)
            return verdict;
        subject = "its entry";
        fault = "is not what was signed for this request";
    }
    if (!search->untrusted)
        search->untrusted = arena_format(
            arena, "%s in %s %s", subject,
            store->options.role == STORE_BUNDLE ? store->options.path : "the store", fault);
    return VERDICT_UNTRUSTED;
}

/* Returns the candidate's class. Entries that have the same request and the same class hold code
 * for the same GPUs. */
static const char *candidate_class(struct arena *arena, const struct candidate *candidate)
{
    const struct entry_info *info = &candidate->info;
    return arena_format(arena, "%s %s %u", info->arch, info->build, (unsigned)info->lacks);
}

/* The first usable candidate for the exact architecture wins. If there is none, the likeliest entry
 * of each other architecture is read, because only an entry's code shows how well it suits the
 * GPU. */
static void pass_run(struct store *store, struct arena *arena, uid_t owner, struct search *search,
                     enum pass pass)
{
    struct candidates candidates = candidates_list(store, arena, owner, search, pass);
    struct texts ranked = {0};
    uint64_t best = 0;
    LIST_EACH (candidate, &candidates) {
        if (candidate->fit != ENTRY_INFO_EXACT &&
            texts_contain(&ranked, candidate_class(arena, candidate)))
            continue;
        struct answer answer = {.outcome = OUTCOME_HIT, .key = candidate->info.key};
        uint64_t rank = 0;
        enum verdict verdict =
            search->trust
                ? trusted_candidate_read(store, arena, owner, search, candidate, &answer, &rank)
                : candidate_read(store, arena, owner, &search->wanted, candidate, &answer, &rank);
        if (verdict == VERDICT_DAMAGED && !store->error.status)
            LIST_PUSH(arena, &search->damaged, {owner, answer.key});
        search->outdated |= verdict == VERDICT_OUTDATED;
        if (verdict != VERDICT_SERVE)
            continue;

        if (rank > best) {
            best = rank;
            search->answer = answer;
        }
        if (candidate->fit == ENTRY_INFO_EXACT)
            break;
        LIST_PUSH(arena, &ranked, candidate_class(arena, candidate));
        if (!rank && *search->wanted.query->label)
            LIST_PUSH(arena, &search->warnings,
                      {"arch", arena_format(arena, "it is there for %s", candidate->info.arch)});
    }
}

bool entries_search(struct store *store, struct arena *arena, uid_t owner, struct search *search,
                    struct error *error)
{
    sql_begin_reading(store);
    bool narrows = header_narrows_search(store, owner, &search->wanted);
    pass_run(store, arena, owner, search, narrows ? PASS_WITH_HEADER : PASS_ALL);
    if (narrows && !search->answer.outcome)
        pass_run(store, arena, owner, search, PASS_UNINDEXED);
    return sql_end(store, error);
}

bool entries_find_similar(struct store *store, struct arena *arena, uid_t owner,
                          const struct similarity_query *similar, struct similar_entries *found,
                          struct error *error)
{
    const struct query *query = similar->query;
    sql_begin_reading(store);
    sqlite3_stmt *row =
        QUERY(store, "SELECT fate FROM tombstones WHERE owner = ? AND digest = ? AND arch = ?",
              NUMBER(owner), HASH(query->digest), TEXT(query->arch));
    if (sql_row(store, row))
        found->removal_reason = column_text(arena, row, 0);

#define NEWEST(condition)                                                                          \
    "SELECT * FROM (SELECT id FROM entries WHERE owner = ?1 AND " condition                        \
    " ORDER BY id DESC LIMIT ?5)"
    /* clang-format off */
    row = QUERY(store,
                "SELECT key, digest, source, arch, build, toolchain, origin, request, lacks"
                " FROM entries WHERE id IN (" NEWEST("digest = ?2") " UNION " NEWEST("name = ?3")
                " UNION " NEWEST("source = ?4") ") ORDER BY used DESC",
                NUMBER(owner), HASH(query->digest), TEXT(similar->name), HASH(similar->source), NUMBER(similar->limit));
    /* clang-format on */
    uint64_t budget = LIMIT_HEADERS_BYTES;
    store->budget = store->options.role == STORE_BUNDLE ? &budget : NULL;
    while (sql_row(store, row)) {
        struct neighbour neighbour = {
            .key = column_hash(row, 0),
            .digest = column_hash(row, 1),
            .source = column_hash(row, 2),
            .arch = column_text(arena, row, 3),
            .build = column_text(arena, row, 4),
            .toolchain = column_text(arena, row, 5),
            .origin = column_text(arena, row, 6),
            .lacks = column_number(row, 8),
        };
        struct bytes request;
        struct error ignored;
        if (blob_read(store, arena, owner, column_hash(row, 7), &request) &&
            record_decode(arena, &request_schema, request, &neighbour.request, &ignored))
            LIST_PUSH(arena, &found->entries, neighbour);
    }
    store->budget = NULL;
    return sql_end(store, error);
}
