/* Records how each entry and each label came into a database, and who signed it. Each function
 * works inside the caller's transaction. `id` is an entry's row, and `label` is empty for the entry
 * itself.
 */
#pragma once

#include "daemon/store/sql.h"
#include "signing/signatures.h"

struct provenance provenance_read(struct store *store, struct arena *arena, uint64_t id,
                                  const char *label);
void provenance_write(struct store *store, uint64_t id, const char *label,
                      const struct provenance *provenance);

/* Verifies the signature of an entry from outside, or of its label, but none of the entry's parts.
 * `*is_own` is set if there is nothing to verify. Returns as signature_read does. */
const char *provenance_verify(struct store *store, uint64_t id, const char *label,
                              const struct trust *trust, struct signature *signature, bool *is_own);

/* Returns as signature_read does. `entry` is as for signature_check_label. */
const char *provenance_verify_label(struct store *store, uint64_t id, const char *label,
                                    const struct trust *trust, struct hash key,
                                    const struct signature *entry);

/* Sets the owner's UNVERIFIED_COUNTER, if the provenance is that of an unverified entry. */
void provenance_note_unverified(struct store *store, uid_t owner,
                                const struct provenance *provenance);
