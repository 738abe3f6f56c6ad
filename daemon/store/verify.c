#include "daemon/store/verify.h"

#include "daemon/store/database.h"
#include "daemon/store/entries.h"
#include "daemon/store/schema.h"
#include "daemon/store/trusted_entry.h"
#include "signing/signatures.h"

#define MAX_SIGNERS 256

bool entry_next(struct store *store, uint64_t *id, struct entry_ref *entry)
{
    struct error ignored;
    for (unsigned lost = 0; store->database && lost < MAX_LOST_ROWS; lost++, (*id)++) {
        sqlite3_stmt *row =
            QUERY(store, "SELECT id, owner, key FROM entries WHERE id > ? ORDER BY id LIMIT 1",
                  NUMBER(*id));
        bool found = sql_row(store, row) && column_number(row, 0) > *id;
        if (found) {
            *id = column_number(row, 0);
            *entry = (struct entry_ref){(uid_t)column_number(row, 1), column_hash(row, 2)};
        }
        if (sql_end(store, &ignored))
            return found;
    }
    return false;
}

static bool row_agrees(struct store *store, uint64_t id, const struct artifact *artifact,
                       struct error *error)
{
    bool agrees =
        sql_number(store, QUERY(store,
                                "SELECT digest = ? AND arch = ? AND build = ? AND next_arch = ? "
                                "FROM entries WHERE id = ?",
                                HASH(artifact->digest), TEXT(artifact->arch), TEXT(artifact->build),
                                NUMBER(artifact->next_arch), NUMBER(id)));
    return sql_end(store, error) &&
           (agrees || FAIL(error, STATUS_IO, "its row does not match its code"));
}

bool entry_check(struct store *store, struct arena *arena, uint64_t id,
                 const struct entry_ref *entry, struct packed_entry *packed, struct error *error)
{
    struct unpacked_entry parts;
    return entry_pack(store, arena, entry->owner, &(struct pack){entry->key}, packed, error) &&
           packed_entry_unpack(arena, packed, &parts, error) &&
           row_agrees(store, id, &parts.artifact, error);
}

/* Checks the database itself. Returns false if the check could not run, for example because the
 * disk failed or memory ran out. */
static bool structure_check(struct store *store, struct arena *arena,
                            struct verify_result *findings, struct error *error)
{
    struct pairs *faults = &findings->report.faults;
    sqlite3_stmt *row = QUERY(store, "PRAGMA integrity_check(10)");
    while (sql_row(store, row))
        if (!bytes_equal(column_bytes(row, 0), bytes_of_text("ok")))
            LIST_PUSH(arena, faults, {"store", column_text(arena, row, 0)});
    if (sql_row(store, QUERY(store, "PRAGMA foreign_key_check")))
        LIST_PUSH(arena, faults, {"store", "a row refers to an entry that is missing"});
    bool checked = sql_end(store, error);
    if (schema_is_damaged(store))
        LIST_PUSH(arena, faults, {"store", "a table, an index or a trigger is missing or altered"});
    else if (!checked && store->failed_harmlessly)
        return false;
    if (!checked)
        LIST_PUSH(arena, faults, {"store", arena_text(arena, error->text)});
    findings->broken = faults->count;
    return true;
}

bool store_verify(struct store *store, struct arena *arena, uid_t owner, bool whole,
                  struct verify_result *findings, struct error *error)
{
    *findings = (struct verify_result){.identity = store->identity};
    if (!store_is_open(store, error))
        return false;
    if (whole && !structure_check(store, arena, findings, error))
        return false;
    if (findings->broken) {
        /* SQLite reports a failed read in the same way as a damaged page. So the check runs again,
         * because only real damage shows up twice. */
        findings->report.faults.count = 0;
        if (!structure_check(store, arena, findings, error))
            return false;
    }

    struct entry_ref entry;
    for (uint64_t id = 0; entry_next(store, &id, &entry);) {
        struct arena scratch = {0};
        struct packed_entry packed;
        if (!whole && entry.owner != owner)
            continue;
        findings->report.entries++;
        store->failed_harmlessly = false;
        bool intact = entry_check(store, &scratch, id, &entry, &packed, error);
        arena_release(&scratch);
        if (!intact && store->failed_harmlessly && !findings->broken)
            return false;
        /* Two failures are not damage. A missing entry was evicted after entry_next found it. An
         * unsupported entry was written by a later release. */
        if (!intact && error->status != STATUS_NOT_CACHED && error->status != STATUS_UNSUPPORTED) {
            LIST_PUSH(arena, &findings->damaged_entries, entry);
            LIST_PUSH(
                arena, &findings->report.faults,
                {arena_text(arena, hash_format(entry.key).text), arena_text(arena, error->text)});
        }
    }
    return true;
}

static void signer_count(struct arena *arena, struct counter_list *signers, struct bytes signature)
{
    struct arena scratch = {0};
    const char *name = signer_format(&scratch, signature_signer(signature));
    struct counter *found = NULL;
    LIST_EACH (signer, signers)
        found = text_equal(signer->name, name) ? signer : found;
    if (found)
        found->value++;
    else if (signers->count < MAX_SIGNERS)
        LIST_PUSH(arena, signers, {arena_text(arena, name), 1});
    arena_release(&scratch);
}

bool store_verify_signatures(struct store *store, struct arena *arena, const struct trust *trust,
                             struct report *report, struct error *error)
{
    if (!store_is_open(store, error))
        return false;
    struct entry_ref entry;
    for (uint64_t id = 0; entry_next(store, &id, &entry); report->entries++) {
        struct arena scratch = {0};
        struct packed_entry packed;
        const char *fault;
        struct error cause;
        bool is_read = entry_pack_assessed(store, &scratch, entry.owner, &(struct pack){entry.key},
                                           trust, &packed, &fault, &cause);
        if (is_read && (!fault || text_ends_with(fault, UNSIGNED_TEXT)))
            signer_count(arena, &report->signers,
                         fault ? (struct bytes){0} : packed.provenance.signature);
        if (trust->is_required ? fault || !is_read
                               : is_read && fault && !text_ends_with(fault, UNSIGNED_TEXT))
            LIST_PUSH(
                arena, &report->faults,
                {arena_text(arena, hash_format(entry.key).text),
                 fault ? arena_format(arena, "it %s", fault) : arena_text(arena, cause.text)});
        arena_release(&scratch);
    }
    if (sql_number(store, QUERY(store, "SELECT count(*) FROM entries")) != report->entries &&
        trust->is_required)
        LIST_PUSH(arena, &report->faults, {"store", "it has entries that could not be verified"});
    if (!sql_end(store, error))
        return false;
    report->is_untrusted = report->faults.count;
    return true;
}
