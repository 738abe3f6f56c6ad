#include "lib/base/hash.h"

#include <ctype.h>

/* xxHash is inlined so that libkcache needs nothing but libc. */
#define XXH_INLINE_ALL
#include <unistd.h>
#include <xxhash.h>

static const char digits[] = "0123456789abcdef";

static struct hash hash_from(XXH128_hash_t value)
{
    XXH128_canonical_t canonical;
    XXH128_canonicalFromHash(&canonical, value);
    struct hash hash;
    memcpy(hash.bytes, canonical.digest, sizeof hash.bytes);
    return hash;
}

struct hash hash_of(struct bytes bytes)
{
    return hash_from(XXH3_128bits(bytes.data, bytes.size));
}

bool hash_of_file(int fd, struct hash *hash)
{
    uint8_t chunk[16 << 10];
    XXH3_state_t state;
    XXH3_INITSTATE(&state);
    XXH3_128bits_reset(&state);
    ssize_t got;
    for (off_t offset = 0; (got = pread(fd, chunk, sizeof chunk, offset)) > 0; offset += got)
        XXH3_128bits_update(&state, chunk, (size_t)got);
    *hash = hash_from(XXH3_128bits_digest(&state));
    return got == 0;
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
