/* Signs entries and their labels, and verifies them. docs/signing.md says what that protects. Any
 * thread may call these functions.
 *
 * A signature holds the SHA-256 of each part of its entry, and their total size. So it can be
 * verified before any part is unpacked, and a part that is not at hand need not be read. */
#pragma once

#include "signing/keys.h"

struct sha256 {
    uint8_t bytes[32];
};

/* This is also the stored form. Numbers are little-endian. Ed25519 signs a fixed text, all the
 * members before `value`, and the label if there is one. */
struct signature {
    uint8_t signer[SIGNER_BYTES];
    struct hash key;
    struct sha256 request;      /* With its source, and so with the hashes of its inputs. */
    struct sha256 bare_request; /* As it is stored, and the hash by which its source is found. */
    struct sha256 manifest, artifact, headers;
    uint8_t lacks[8], size[8];
    uint8_t value[64];
};

/* The functions that return text return NULL on success. Otherwise the text says what is wrong with
 * "its entry", as in "is not signed". */

/* Decodes a signature, and checks that an accepted key made it. `label` is empty for an entry's
 * own. If `trust` requires nothing, any key is accepted. */
const char *signature_read(struct bytes stored, const char *label, const struct trust *trust,
                           struct signature *signature);

/* Returns the most that the parts of the signed entry take when they are unpacked. */
uint64_t signature_size(const struct signature *signature);

/* Returns the key that a signature names, without verifying it, or no bytes. */
struct bytes signature_signer(struct bytes stored);

/* Checks what a search has read: the key, `lacks`, the artifact, and the manifest unless the search
 * is for a label. `request` is the encoded request, and is empty for a label. */
const char *signature_check_answer(const struct signature *signature,
                                   const struct packed_entry *read, struct bytes request);

/* Checks that the entry was signed for this encoded request. */
const char *signature_check_request(const struct signature *signature, struct bytes request);

/* Checks every part of the entry. The headers may have been left out since it was signed. */
const char *signature_check_entry(const struct signature *signature,
                                  const struct packed_entry *packed);

/* Checks that a label's signature is for this entry. `entry` is NULL if the entry is the user's
 * own.
 */
const char *signature_check_label(const struct signature *label, struct hash key,
                                  const struct signature *entry);

/* Verifies the entry and its labels, and sets `request_hash` and each `is_trusted`. Returns what is
 * wrong with the entry, or else with one of its labels, even if `trust` requires nothing. */
const char *packed_entry_assess(struct arena *arena, struct packed_entry *packed,
                                const struct trust *trust);

/* Signs the entry and its labels, as far as they are trusted and `key_path` is not empty. Of the
 * other signatures, it drops those that no longer hold, because the entry has been stripped. */
bool packed_entry_sign(struct arena *arena, struct packed_entry *packed, const char *key_path,
                       struct error *error);

#define UNSIGNED_TEXT "is not signed"
#define ALTERED_TEXT "has been altered since it was signed"
#define OTHER_KEY_TEXT "is signed by a key that is not in KCACHE_TRUSTED_KEYS"
#define DERIVED_TEXT                                                                               \
    "was made from other entries while KCACHE_TRUSTED_KEYS was not set, and some of those came "   \
    "from outside"
