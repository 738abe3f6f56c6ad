/* Lists the entries of a store, and reads the parts of one entry. */
#include "daemon/store/blobs.h"
#include "daemon/store/entries.h"
#include "daemon/store/labels.h"
#include "daemon/store/provenance.h"

#define LABELS "SELECT name FROM labels WHERE entry = ?"
#define TAGS "SELECT name FROM tags WHERE entry = ?"

static const struct {
    const char *column;
    bool descending;
} orders[] = {
    [SORT_USED] = {"used", true},
    [SORT_CREATED] = {"created", true},
    [SORT_NAME] = {"name", false},
    [SORT_BYTES] = {"bytes", true},
    [SORT_HITS] = {"hits", true},
    [SORT_ARCH] = {"CAST(ltrim(arch, 'smcopute_') AS INTEGER)", false},
};

/* Builds the query from constant fragments only. The filter's values are bound later. A condition
 * that is not set is left out, so that the remaining conditions can use their indexes. */
static const char *listing_query(struct arena *arena, const struct filter *filter)
{
    const char *direction = orders[filter->order].descending != filter->reverse ? "DESC" : "ASC";
    return arena_format(
        arena,
        "SELECT key, name, arch, origin, source, bytes, hits, created, used, id, " IS_ADDED
        " FROM entries WHERE owner = ?1 %s %s %s %s %s %s %s %s ORDER BY %s %s, id %s"
        " LIMIT ?11",
        *filter->key_prefix ? "AND key BETWEEN ?2 AND ?3" : "",
        *filter->name_pattern ? "AND name GLOB ?4" : "", *filter->arch ? "AND arch = ?5" : "",
        *filter->origin ? "AND origin = ?6" : "",
        hash_is_zero(filter->source) ? "" : "AND source = ?7",
        *filter->label ? "AND id IN (SELECT entry FROM labels WHERE owner = ?1 AND name = ?8)" : "",
        *filter->tag ? "AND EXISTS (SELECT 1 FROM tags WHERE entry = id AND tags.name = ?9)" : "",
        *filter->label_pattern
            ? "AND id IN (SELECT entry FROM labels WHERE owner = ?1 AND name GLOB ?10)"
            : "",
        orders[filter->order].column, direction, direction);
}

static struct texts names_list(struct store *store, struct arena *arena, const char *query,
                               uint64_t entry)
{
    struct texts names = {0};
    sqlite3_stmt *row = QUERY(store, query, NUMBER(entry));
    while (sql_row(store, row))
        LIST_PUSH(arena, &names, column_text(arena, row, 0));
    return names;
}

/* Returns "" unless the signature is genuine, and is for this key. The entry's parts are not read.
 */
static const char *signer_of(struct arena *arena, struct bytes stored, struct hash key)
{
    struct signature signature;
    bool holds = !signature_read(stored, "", &(struct trust){0}, &signature) &&
                 hash_equal(signature.key, key);
    return holds ? signer_format(arena, signature_signer(stored)) : "";
}

bool entries_list(struct store *store, struct arena *arena, uid_t owner,
                  const struct filter *filter, struct listing *listing, struct error *error)
{
    struct hash lowest;
    struct hash highest;
    if (!hash_parse(filter->key_prefix, 0x0, &lowest) ||
        !hash_parse(filter->key_prefix, 0xf, &highest))
        return FAIL(error, STATUS_INVALID, "'%s' is not the start of a key", filter->key_prefix);
    if (!filter_check(filter, error))
        return false;
    if (filter->order >= COUNT_OF(orders))
        return FAIL(error, STATUS_UNSUPPORTED, "that order needs a newer kcached");

    sql_begin_reading(store);
    sqlite3_stmt *row =
        QUERY(store, listing_query(arena, filter), NUMBER(owner), HASH(lowest), HASH(highest),
              TEXT(filter->name_pattern), TEXT(filter->arch), TEXT(filter->origin),
              HASH(filter->source), TEXT(filter->label), TEXT(filter->tag),
              TEXT(filter->label_pattern), NUMBER(filter->limit ? (int64_t)filter->limit : -1));
    while (sql_row(store, row)) {
        struct provenance provenance = provenance_read(store, arena, column_number(row, 9), "");
        LIST_PUSH(arena, &listing->entries,
                  {
                      .key = column_hash(row, 0),
                      .name = column_text(arena, row, 1),
                      .arch = column_text(arena, row, 2),
                      .origin = column_text(arena, row, 3),
                      .source = column_hash(row, 4),
                      .bytes = column_number(row, 5),
                      .hits = column_number(row, 6),
                      .created = column_number(row, 7),
                      .used = column_number(row, 8),
                      .labels = names_list(store, arena, LABELS, column_number(row, 9)),
                      .tags = names_list(store, arena, TAGS, column_number(row, 9)),
                      .added = column_number(row, 10),
                      .arrival = provenance.arrival,
                      .signer = signer_of(arena, provenance.signature, column_hash(row, 0)),
                  });
    }
    return sql_end(store, error);
}

static bool headers_read(struct store *store, struct arena *arena, uid_t owner,
                         struct packed_entry *packed)
{
    struct manifest manifest;
    struct error ignored;
    if (!record_decode(arena, &manifest_schema, packed->manifest, &manifest, &ignored))
        return false;
    LIST_EACH (dependency, &manifest.dependencies) {
        struct bytes content;
        if (dependency->kind != PATH_FILE)
            continue;
        if (!blob_read(store, arena, owner, dependency->content, &content))
            return false;
        LIST_PUSH(arena, &packed->headers, content);
    }
    return true;
}

static bool label_checksums_agree(struct store *store, struct arena *arena, uint64_t id,
                                  struct hash key)
{
    sqlite3_stmt *row = QUERY(store, "SELECT name, seal FROM labels WHERE entry = ?", NUMBER(id));
    while (sql_row(store, row))
        if (label_checksum(column_text(arena, row, 0), key) != column_number(row, 1))
            return false;
    return true;
}

static bool packed_entry_read(struct store *store, struct arena *arena, uid_t owner,
                              sqlite3_stmt *row, const struct pack *packing,
                              struct packed_entry *packed)
{
    uint64_t id = column_number(row, 0);
    *packed = (struct packed_entry){
        .key = packing->key,
        .source_hash = column_hash(row, 4),
        .lacks = column_number(row, 5) | (packing->bare ? STRIPPED_HEADERS : 0),
        .origin = column_text(arena, row, 6),
        /* A bundle is not trusted to name a library that kcache would load. */
        .library = store->options.role == STORE_BUNDLE ? "" : column_text(arena, row, 7),
        .labels = names_list(store, arena, LABELS, id),
        .tags = names_list(store, arena, TAGS, id),
        .provenance = provenance_read(store, arena, id, ""),
    };
    LIST_EACH (label, &packed->labels)
        LIST_PUSH(arena, &packed->label_provenances, provenance_read(store, arena, id, *label));
    return label_checksums_agree(store, arena, id, packed->key) &&
           blob_read(store, arena, owner, column_hash(row, 1), &packed->request) &&
           blob_read(store, arena, owner, column_hash(row, 2), &packed->manifest) &&
           blob_read(store, arena, owner, column_hash(row, 3), &packed->artifact) &&
           ((packed->lacks & STRIPPED_SOURCE) ||
            blob_read(store, arena, owner, packed->source_hash, &packed->source)) &&
           ((packed->lacks & STRIPPED_HEADERS) || headers_read(store, arena, owner, packed));
}

bool entry_pack(struct store *store, struct arena *arena, uid_t owner, const struct pack *packing,
                struct packed_entry *packed, struct error *error)
{
    sql_begin_reading(store);
    sqlite3_stmt *row =
        QUERY(store,
              "SELECT id, request, manifest, artifact, source, lacks, origin, library, arch"
              " FROM entries WHERE owner = ? AND key = ?",
              NUMBER(owner), HASH(packing->key));
    bool found = sql_row(store, row);
    bool intact = found && packed_entry_read(store, arena, owner, row, packing, packed);
    if (!sql_end(store, error))
        return false;
    struct hash_text key = hash_format(packing->key);
    if (!found)
        return FAIL(error, STATUS_NOT_CACHED, "there is no entry %s", key.text);
    return intact || FAIL(error, STATUS_IO, "entry %s is damaged: %s", key.text,
                          store->options.role == STORE_CACHE ? "`kcache verify --repair` removes it"
                                                             : "copy or build its bundle again");
}

bool input_read(struct store *store, struct arena *arena, uid_t owner, struct hash hash,
                struct bytes *content, struct error *error)
{
    sql_begin_reading(store);
    bool intact = blob_read(store, arena, owner, hash, content);
    return sql_end(store, error) &&
           (intact || FAIL(error, STATUS_NOT_CACHED, "the stored input is missing or damaged"));
}
