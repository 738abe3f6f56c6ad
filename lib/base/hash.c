#include "lib/base/hash.h"

#include <ctype.h>

/* xxHash is inlined so that libkcache needs nothing but libc. */
#define XXH_INLINE_ALL
#include <xxhash.h>

static const char digits[] = "0123456789abcdef";

struct hash hash_of(struct bytes bytes)
{
    XXH128_canonical_t canonical;
    XXH128_canonicalFromHash(&canonical, XXH3_128bits(bytes.data, bytes.size));
    struct hash hash;
    memcpy(hash.bytes, canonical.digest, sizeof hash.bytes);
    return hash;
}

uint64_t hash_short_of(struct bytes bytes)
{
    return XXH3_64bits(bytes.data, bytes.size);
}

void hex_format(struct bytes bytes, char *text)
{
    for (size_t i = 0; i < bytes.size; i++) {
        *text++ = digits[bytes.data[i] >> 4];
        *text++ = digits[bytes.data[i] & 0xf];
    }
    *text = '\0';
}

struct hash_text hash_format(struct hash hash)
{
    struct hash_text result;
    hex_format(bytes_of(&hash, sizeof hash), result.text);
    return result;
}

bool hash_parse(const char *text, unsigned fill, struct hash *hash)
{
    *hash = (struct hash){{0}};
    for (size_t i = 0; i < 2 * sizeof hash->bytes; i++) {
        unsigned value = fill;
        if (*text) {
            const char *digit = strchr(digits, tolower((unsigned char)*text++));
            if (!digit)
                return false;
            value = (unsigned)(digit - digits);
        }
        hash->bytes[i / 2] |= (uint8_t)(i % 2 ? value : value << 4);
    }
    return !*text;
}
