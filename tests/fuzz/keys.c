/* Fuzzes the reader of KCACHE_TRUSTED_KEYS. Whatever the file holds, signatures stay required. */
#include "signing/keys.h"

#include "tests/fuzz/target.h"

void target_run(struct arena *arena, struct bytes input)
{
    struct trust trust = {0};
    struct error ignored;
    bool is_read = trust_narrow(arena, &trust, input, "the file", &ignored);
    REQUIRE(trust.is_required && trust.signers.size % SIGNER_BYTES == 0);
    REQUIRE(!is_read || trust.signers.size);
}
