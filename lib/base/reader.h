/* Reads binary data with bounds checks. All binary parsing goes through this reader. A read past
 * the end gives zeros and sets `failed`, which stays set. Numbers are little-endian. */
#pragma once

#include "lib/base/text.h"

#include <endian.h>

struct reader {
    struct bytes rest;
    bool failed;
};

static inline struct reader reader_of(struct bytes bytes)
{
    return (struct reader){bytes, false};
}

static inline bool reader_has_more(const struct reader *reader)
{
    return !reader->failed && reader->rest.size > 0;
}

static inline struct bytes reader_take(struct reader *reader, uint64_t size)
{
    if (reader->failed || size > reader->rest.size) {
        reader->failed = true;
        return bytes_of("", 0);
    }
    struct bytes taken = bytes_of(reader->rest.data, size);
    if (size)
        reader->rest = bytes_of(taken.data + size, reader->rest.size - size);
    return taken;
}

/* Reads a number of `size` bytes. `size` is at most 8. */
static inline uint64_t reader_number(struct reader *reader, size_t size)
{
    struct bytes taken = reader_take(reader, size);
    uint64_t value = 0;
    if (size && size <= sizeof value && !reader->failed)
        memcpy(&value, taken.data, size);
    return le64toh(value);
}

/* Writes `value` as a little-endian number of `size` bytes. */
static inline void number_put(uint8_t *place, uint64_t value, size_t size)
{
    value = htole64(value);
    memcpy(place, &value, size);
}
