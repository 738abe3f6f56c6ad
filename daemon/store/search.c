/* Finding the entry for a query, and the entries that come near it. */
#include "daemon/store/blobs.h"
#include "proto/arch.h"

#include <limits.h>
#include <stdlib.h>

#define RANK_EXACT UINT_MAX

struct candidate {
    uint64_t id, used;
    struct hash key, digest, manifest, artifact;
    const char *arch, *build;
    unsigned rank;
};
struct candidates LIST_OF(struct candidate);

enum verdict {
    VERDICT_SERVE,
    VERDICT_PASS,
    VERDICT_DAMAGED,
};

/* How well code for `arch` answers the search. 0 is not at all. */
static unsigned rank_of(const struct search *search, const char *arch, uint64_t next_arch)
{
    const struct query *query = search->query;
    if (text_equal(arch, query->arch))
        return RANK_EXACT;

    struct arch code;
    struct arch gpu;
    struct error ignored;
    if (!arch_parse(arch, &code, &ignored) || !arch_parse(query->arch, &gpu, &ignored))
        return 0;
    /* For a GPU that the toolchain does not know, this PTX is what a compile would give. */
    bool stands_in =
        code.ptx_only && !code.suffix && code.number < gpu.number && gpu.number < next_arch;
    if (query->native && stands_in && !search->compatible && !text_is_empty(query->build))
        return RANK_EXACT;
    return search->compatible ? arch_rank(code, gpu.number) : 0;
}

static bool is_rejected(const struct search *search, struct hash key)
{
    LIST_EACH (rejection, search->rejections)
        if (hash_equal(rejection->key, key))
            return true;
    return false;
}

static int likeliest_first(const void *left, const void *right)
{
    const struct candidate *a = left;
    const struct candidate *b = right;
    if (a->rank != b->rank)
        return a->rank > b->rank ? -1 : 1;
    return (a->used < b->used) - (a->used > b->used);
}

static sqlite3_stmt *candidates_select(struct store *store, const struct search *search)
{
#define CANDIDATES                                                                                 \
    "SELECT id, used, key, manifest, artifact, arch, build, next_arch, digest FROM entries"
    const struct query *query = search->query;
    if (*query->label)
        return QUERY(store,
                     CANDIDATES
                     " WHERE id IN (SELECT entry FROM labels WHERE owner = ? AND name = ?)",
                     NUMBER(search->owner), TEXT(query->label));
    return QUERY(store, CANDIDATES " WHERE owner = ? AND digest = ? AND ? IN ('', build)",
                 NUMBER(search->owner), HASH(query->digest), TEXT(query->build));
}

static struct candidates candidates_list(struct store *store, struct arena *arena,
                                         struct search *search)
{
    struct candidates list = {0};
    sqlite3_stmt *row = candidates_select(store, search);
    while (sql_row(store, row)) {
        struct candidate candidate = {
            .id = column_number(row, 0),
            .used = column_number(row, 1),
            .key = column_hash(row, 2),
            .manifest = column_hash(row, 3),
            .artifact = column_hash(row, 4),
            .arch = column_text(arena, row, 5),
            .build = column_text(arena, row, 6),
            .digest = column_hash(row, 8),
        };
        candidate.rank = rank_of(search, candidate.arch, column_number(row, 7));
        if (candidate.rank && !is_rejected(search, candidate.key))
            LIST_PUSH(arena, &list, candidate);
        else if (*search->query->label)
            LIST_PUSH(arena, &search->answer.reasons,
                      {"arch", arena_format(arena, "it is there for %s", candidate.arch)});
    }
    if (list.count)
        qsort(list.items, list.count, sizeof *list.items, likeliest_first);
    return list;
}

/* What the client saw when it rejected one entry rules out most others, with no round trip. */
static bool is_ruled_out(const struct search *search, const struct manifest *manifest)
{
    LIST_EACH (rejection, search->rejections)
        LIST_EACH (dependency, &manifest->dependencies)
            if (text_equal(dependency->path, rejection->seen.path) &&
                !dependency_agrees(dependency, &rejection->seen))
                return true;
    return false;
}

static enum verdict manifest_judge(struct store *store, struct arena *arena,
                                   const struct search *search, struct hash hash,
                                   struct bytes *encoded)
{
    struct arena scratch = {0};
    struct manifest manifest;
    struct error ignored;
    enum verdict verdict = VERDICT_SERVE;
    if (!blob_read(store, &scratch, search->owner, hash, encoded))
        verdict = VERDICT_DAMAGED;
    else if (search->rejections->count &&
             (!record_decode(&scratch, &manifest_schema, *encoded, &manifest, &ignored) ||
              is_ruled_out(search, &manifest)))
        verdict = VERDICT_PASS;
    else
        *encoded = arena_copy(arena, *encoded);
    arena_release(&scratch);
    return verdict;
}

/* A blob's hash vouches for the blob. The key vouches for the row that led to it. */
static enum verdict candidate_read(struct store *store, struct arena *arena,
                                   const struct search *search, const struct candidate *candidate,
                                   struct answer *answer)
{
    enum verdict verdict =
        manifest_judge(store, arena, search, candidate->manifest, &answer->manifest);
    if (verdict != VERDICT_SERVE)
        return verdict;

    struct artifact claimed = {
        .digest = candidate->digest, .arch = candidate->arch, .build = candidate->build};
    struct artifact actual;
    struct error ignored;
    if (!blob_read(store, arena, search->owner, candidate->artifact, &answer->artifact) ||
        !record_decode(arena, &artifact_schema, answer->artifact, &actual, &ignored) ||
        !hash_equal(entry_key(&claimed, candidate->manifest), candidate->key) ||
        !hash_equal(entry_key(&actual, candidate->manifest), candidate->key))
        return VERDICT_DAMAGED;

    if (*search->query->label) /* A label vouches for its entry, whatever the files are now. */
        answer->manifest.size = 0;
    if (answer->manifest.size) {
        sqlite3_stmt *row =
            QUERY(store, "SELECT memo FROM memos WHERE entry = ?", NUMBER(candidate->id));
        if (sql_row(store, row))
            answer->memo = arena_copy(arena, column_bytes(row, 0));
    }
    return VERDICT_SERVE;
}

bool store_search(struct store *store, struct arena *arena, struct search *search,
                  struct error *error)
{
    search->answer = (struct answer){0};
    search->damaged = (struct hashes){0};
    sql_begin_reading(store);
    struct candidates candidates = candidates_list(store, arena, search);
    LIST_EACH (candidate, &candidates) {
        struct answer answer = {.outcome = OUTCOME_HIT, .key = candidate->key};
        enum verdict verdict = candidate_read(store, arena, search, candidate, &answer);
        if (verdict == VERDICT_DAMAGED && !store->error.status)
            LIST_PUSH(arena, &search->damaged, candidate->key);
        if (verdict == VERDICT_SERVE) {
            search->answer = answer;
            break;
        }
    }
    return sql_end(store, error);
}

bool store_neighbours(struct store *store, struct arena *arena, uid_t owner,
                      const struct query *query, const char *name, struct hash source,
                      struct neighbourhood *found, struct error *error)
{
    *found = (struct neighbourhood){.fate = ""};
    sql_begin_reading(store);
    sqlite3_stmt *row =
        QUERY(store, "SELECT fate FROM tombstones WHERE owner = ? AND digest = ? AND arch = ?",
              NUMBER(owner), HASH(query->digest), TEXT(query->arch));
    if (sql_row(store, row))
        found->fate = column_text(arena, row, 0);

#define NEWEST(condition)                                                                          \
    "SELECT * FROM (SELECT id FROM entries WHERE owner = ?1 AND " condition                        \
    " ORDER BY id DESC LIMIT 16)"
    /* clang-format off */
    row = QUERY(store,
                "SELECT key, digest, source, arch, build, toolchain, origin, request FROM entries"
                " WHERE id IN (" NEWEST("digest = ?2") " UNION " NEWEST("name = ?3")
                " UNION " NEWEST("source = ?4") ") ORDER BY used DESC",
                NUMBER(owner), HASH(query->digest), TEXT(name), HASH(source));
    /* clang-format on */
    while (sql_row(store, row)) {
        struct neighbour neighbour = {
            .key = column_hash(row, 0),
            .digest = column_hash(row, 1),
            .source = column_hash(row, 2),
            .arch = column_text(arena, row, 3),
            .build = column_text(arena, row, 4),
            .toolchain = column_text(arena, row, 5),
            .origin = column_text(arena, row, 6),
        };
        struct bytes request;
        struct error ignored;
        if (blob_read(store, arena, owner, column_hash(row, 7), &request) &&
            record_decode(arena, &request_schema, request, &neighbour.request, &ignored))
            LIST_PUSH(arena, &found->entries, neighbour);
    }
    return sql_end(store, error);
}
