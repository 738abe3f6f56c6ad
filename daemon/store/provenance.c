#include "daemon/store/provenance.h"

struct provenance provenance_read(struct store *store, struct arena *arena, uint64_t id,
                                  const char *label)
{
    struct provenance provenance = {label};
    sqlite3_stmt *row = store->has_provenances
                            ? QUERY(store,
                                    "SELECT arrival, substr(signature, 1, ?) FROM provenances"
                                    " WHERE entry = ? AND label = ?",
                                    NUMBER(sizeof(struct signature) + 1), NUMBER(id), TEXT(label))
                            : NULL;
    if (row && sql_row(store, row)) {
        provenance.arrival = column_number(row, 0);
        provenance.signature = arena_copy(arena, column_bytes(row, 1));
    }
    /* Whoever wrote a bundle could claim anything. */
    if (store->options.role == STORE_BUNDLE)
        provenance.arrival = ARRIVAL_BUNDLE;
    return provenance;
}

void provenance_write(struct store *store, uint64_t id, const char *label,
                      const struct provenance *provenance)
{
    RUN(store, "INSERT OR REPLACE INTO provenances SELECT id, ?, ?, ? FROM entries WHERE id = ?",
        TEXT(label),
        NUMBER(store->options.role == STORE_CACHE ? provenance->arrival : ARRIVAL_BUNDLE),
        BYTES(provenance->signature), NUMBER(id));
}

const char *provenance_verify(struct store *store, uint64_t id, const char *label,
                              const struct trust *trust, struct signature *signature, bool *is_own)
{
    struct arena arena = {0};
    struct provenance provenance = provenance_read(store, &arena, id, label);
    *is_own = provenance.arrival == ARRIVAL_OWN;
    const char *fault = *is_own                                 ? NULL
                        : provenance.arrival == ARRIVAL_DERIVED ? DERIVED_TEXT
                        : provenance.arrival == ARRIVAL_UNKNOWN
                            ? "was stored by an earlier kcache, which did not record from where"
                            : signature_read(provenance.signature, label, trust, signature);
    arena_release(&arena);
    return fault;
}

const char *provenance_verify_label(struct store *store, uint64_t id, const char *label,
                                    const struct trust *trust, struct hash key,
                                    const struct signature *entry)
{
    struct signature signature;
    bool is_own;
    const char *fault = provenance_verify(store, id, label, trust, &signature, &is_own);
    return fault || is_own ? fault : signature_check_label(&signature, key, entry);
}

void provenance_note_unverified(struct store *store, uid_t owner,
                                const struct provenance *provenance)
{
    if (provenance->arrival != ARRIVAL_OWN && !provenance->is_trusted &&
        store->options.role == STORE_CACHE)
        RUN(store, "INSERT OR IGNORE INTO counters VALUES (?, '" UNVERIFIED_COUNTER "', 1)",
            NUMBER(owner));
}
