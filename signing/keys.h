/* Reads Ed25519 keys in the PEM format that `openssl genpkey` and `openssl pkey -pubout` write. Any
 * thread may call these functions. */
#pragma once

#include "proto/messages.h"

#include <openssl/evp.h>

#define SIGNER_BYTES ((size_t)32)

/* Call this before any other use of OpenSSL. It may be called again. */
void crypto_start(void);

/* Requires a signature by one of the keys in `text`, besides whatever `trust` requires already.
 * `source` names the text in an error. */
bool trust_narrow(struct arena *arena, struct trust *trust, struct bytes text, const char *source,
                  struct error *error);

bool trust_accepts(const struct trust *trust, struct bytes signer);

/* Returns a hash of the trust, which is 0 only if no signature is required. */
uint64_t trust_identity(const struct trust *trust);

/* Returns NULL on failure. The caller frees the key with EVP_PKEY_free. */
EVP_PKEY *signing_key_load(const char *path, struct error *error);

struct bytes signing_key_signer(struct arena *arena, const EVP_PKEY *key);

/* Returns the public key as the line that its PEM file has, or "" if `signer` is not a key. */
const char *signer_format(struct arena *arena, struct bytes signer);
