/* Computes the XXH3-128 hashes that serve as keys and checksums. XXH3 does not resist deliberate
 * collisions, so everything that is looked up by hash also belongs to a single user. */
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

/* Gives the hash_of the open file's content. It allocates nothing, and leaves the file's position
 * as it was. */
bool hash_of_file(int fd, struct hash *hash);

struct hash_text hash_format(struct hash hash);

/* Parses up to 32 hex digits, in upper or lower case. Missing digits get the value `fill`. */
bool hash_parse(const char *text, unsigned fill, struct hash *hash);

/* Writes two hex digits for each byte, and then a NUL. */
void hex_format(struct bytes bytes, char *text);

static inline bool hash_equal(struct hash a, struct hash b)
{
    return memcmp(&a, &b, sizeof a) == 0;
}

static inline bool hash_is_zero(struct hash hash)
{
    return hash_equal(hash, (struct hash){{0}});
}
