#include "daemon/store/trusted_entry.h"

#include "daemon/store/entries.h"
#include "daemon/store/provenance.h"

bool entry_pack_assessed(struct store *store, struct arena *arena, uid_t owner,
                         const struct pack *packing, const struct trust *trust,
                         struct packed_entry *packed, const char **fault, struct error *error)
{
    bool enforces = trust->is_required && !packing->inspects;
    uint64_t id = enforces ? entry_id(store, owner, packing->key) : 0;
    struct signature signature;
    bool is_own = true;
    *fault = id ? provenance_verify(store, id, "", trust, &signature, &is_own) : NULL;
    if (!sql_end(store, error))
        return false;

    if (enforces && !id)
        return FAIL(error, STATUS_NOT_CACHED, "there is no entry %s",
                    hash_format(packing->key).text);

    if (!*fault) {
        uint64_t budget = is_own ? 0 : signature_size(&signature);
        store->budget = is_own ? NULL : &budget;
        bool is_read = entry_pack(store, arena, owner, packing, packed, error);
        store->budget = NULL;
        if (!is_read)
            return false;
        *fault = packed_entry_assess(arena, packed, trust);
        if (!enforces || packed->provenance.is_trusted)
            return true;
    }
    return FAIL(error, STATUS_UNTRUSTED, "entry %s %s", hash_format(packing->key).text, *fault);
}

bool entry_is_outranked(struct store *store, uid_t owner, const struct packed_entry *packed,
                        const struct trust *trust)
{
    struct arena arena = {0};
    struct packed_entry stored;
    const char *fault;
    struct error ignored;
    uint64_t id = packed->provenance.is_trusted ? entry_id(store, owner, packed->key) : 0;
    bool is_doubtful = id && provenance_read(store, &arena, id, "").arrival != ARRIVAL_OWN;
    bool is_outranked = sql_end(store, &ignored) && is_doubtful &&
                        (packed->provenance.arrival == ARRIVAL_OWN ||
                         !entry_pack_assessed(store, &arena, owner, &(struct pack){packed->key},
                                              trust, &stored, &fault, &ignored) ||
                         (packed->lacks <= stored.lacks &&
                          !bytes_equal(signature_signer(packed->provenance.signature),
                                       signature_signer(stored.provenance.signature))));
    arena_release(&arena);
    return is_outranked;
}
