/* XXH3-128, for keys and checksums. It does not resist deliberate collisions, which is why
 * everything that is found by hash also belongs to one user. */
#pragma once

#include "lib/base/text.h"

struct hash {
    uint8_t bytes[16]; /* xxHash's canonical order, the same on every machine. */
};

struct hash_text {
    char text[2 * sizeof(struct hash) + 1];
};

struct hash hash_of(struct bytes bytes);
uint64_t hash_short_of(struct bytes bytes);

struct hash_text hash_format(struct hash hash);

/* Reads up to 32 hex digits, in either case, and sets the digits that are missing to `fill`. */
bool hash_parse(const char *text, unsigned fill, struct hash *hash);

/* Writes two digits a byte and a NUL. */
void hex_format(struct bytes bytes, char *text);

static inline bool hash_equal(struct hash a, struct hash b)
{
    return memcmp(&a, &b, sizeof a) == 0;
}

static inline bool hash_is_zero(struct hash hash)
{
    return hash_equal(hash, (struct hash){{0}});
}
