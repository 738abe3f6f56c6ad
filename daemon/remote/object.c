#include "daemon/remote/object.h"

#include "lib/base/reader.h"

#include <zstd.h>

#define MAGIC "kcr1"
#define HEAD_BYTES (sizeof MAGIC - 1 + sizeof(struct hash))
#define ZSTD_LEVEL 6
#define MAX_ENTRY_INFOS ((size_t)1024)

/* clang-format off */
SCHEMA(entry_info,
    ONE(entry_info, 1, HASH, key),
    ONE(entry_info, 2, TEXT, arch),
    ONE(entry_info, 3, TEXT, build),
    ONE(entry_info, 4, NUMBER, next_arch));

SCHEMA(index,
    MANY_RECORDS(index, 1, entry_info, infos, MAX_ENTRY_INFOS));
/* clang-format on */

static const char *name_of(struct arena *arena, const char *kind, struct hash hash)
{
    struct hash_text hex = hash_format(hash);
    return arena_format(arena, "v1/%s/%.2s/%s", kind, hex.text, hex.text + 2);
}

const char *index_name(struct arena *arena, struct hash digest, const char *arch)
{
    const struct hash parts[] = {digest, hash_of(bytes_of_text(arch))};
    return name_of(arena, "index", hash_of(bytes_of(parts, sizeof parts)));
}

const char *entry_name(struct arena *arena, struct hash key)
{
    return name_of(arena, "entry", key);
}

struct bytes entry_wrap(struct arena *arena, struct bytes packed)
{
    size_t room = ZSTD_compressBound(packed.size);
    uint8_t *object = arena_reserve(arena, HEAD_BYTES + room);
    size_t size = ZSTD_compress(object + HEAD_BYTES, room, packed.data, packed.size, ZSTD_LEVEL);
    struct bytes compressed = bytes_of(object + HEAD_BYTES, ZSTD_isError(size) ? 0 : size);
    struct hash checksum = hash_of(compressed);
    memcpy(object, MAGIC, sizeof MAGIC - 1);
    memcpy(object + sizeof MAGIC - 1, &checksum, sizeof checksum);
    return bytes_of(object, HEAD_BYTES + compressed.size);
}

struct bytes index_wrap(struct arena *arena, const struct index *index)
{
    return entry_wrap(arena, record_encode(arena, &index_schema, index));
}

static bool record_unwrap(struct arena *arena, struct bytes object, size_t limit,
                          const struct schema *schema, void *record)
{
    struct reader reader = reader_of(object);
    struct bytes magic = reader_take(&reader, sizeof MAGIC - 1);
    struct bytes claimed = reader_take(&reader, sizeof(struct hash));
    struct bytes compressed = reader.rest;
    struct hash checksum = hash_of(compressed);
    if (!bytes_equal(magic, bytes_of_text(MAGIC)) ||
        !bytes_equal(claimed, bytes_of(&checksum, sizeof checksum)))
        return false;

    unsigned long long size = ZSTD_getFrameContentSize(compressed.data, compressed.size);
    uint8_t *plain = size <= limit ? arena_reserve(arena, size) : NULL;
    struct error ignored;
    return plain && ZSTD_decompress(plain, size, compressed.data, compressed.size) == size &&
           record_decode(arena, schema, bytes_of(plain, size), record, &ignored);
}

bool index_unwrap(struct arena *arena, struct bytes object, struct index *index)
{
    return record_unwrap(arena, object, INDEX_MAX_BYTES, &index_schema, index);
}

bool entry_unwrap(struct arena *arena, struct bytes object, struct packed_entry *packed,
                  struct unpacked_entry *parts)
{
    struct error ignored;
    if (!record_unwrap(arena, object, OBJECT_MAX_BYTES, &packed_entry_schema, packed))
        return false;
    packed->labels = packed->tags = (struct texts){0};
    return !(packed->lacks & STRIPPED_OUTPUT) &&
           packed_entry_unpack(arena, packed, parts, &ignored);
}
