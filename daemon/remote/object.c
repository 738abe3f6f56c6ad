#include "daemon/remote/object.h"

#include "daemon/remote/storage.h"
#include "lib/base/reader.h"

#include <sys/param.h>
#include <zstd.h>

#define MAGIC "kcr1"
#define SIGNED_MAGIC "kcs1" /* A struct signature follows, and then an object with MAGIC. */
#define HEAD_BYTES (sizeof MAGIC - 1 + sizeof(struct hash))
#define ZSTD_LEVEL 6
/* What a packed entry takes besides the parts that are signed. */
#define RECORD_OVERHEAD_BYTES KIB

/* clang-format off */
SCHEMA(index_item,
    ONE(index_item, 1, HASH, key),
    ONE(index_item, 2, TEXT, arch),
    ONE(index_item, 3, TEXT, build),
    ONE(index_item, 4, NUMBER, next_arch),
    ONE(index_item, 5, TEXT, name),
    ONE(index_item, 6, BYTES, signer),
    ONE(index_item, 7, BYTES, marks),
    ONE(index_item, 8, HASH, run));

SCHEMA(index,
    MANY_RECORDS(index, 1, index_item, items, MAX_INDEX_ITEMS),
    ONE(index, 2, NUMBER, nonce));

SCHEMA(lease,
    ONE(lease, 1, NUMBER, holder),
    ONE(lease, 2, NUMBER, state),
    ONE(lease, 3, NUMBER, nonce));

SCHEMA(run_record,
    MANY_RECORDS(run_record, 1, hint, hints, LIMIT_HINTS));

SCHEMA(use_list,
    MANY(use_list, 1, HASH, objects, USES_MAX_BYTES / sizeof(struct hash)));
/* clang-format on */

static const char *const folders[OBJECT_KIND_COUNT] = {
    STORAGE_FOLDER "entry/", STORAGE_FOLDER "index/", STORAGE_FOLDER "lease/",
    STORAGE_FOLDER "run/", STORAGE_FOLDER "uses/"};

const char *object_name(struct arena *arena, enum object_kind kind, struct hash hash)
{
    struct hash_text hex = hash_format(hash);
    return arena_format(arena, "%s%.2s/%s", folders[kind], hex.text, hex.text + 2);
}

bool object_name_parse(const char *name, enum object_kind *kind, struct hash *hash)
{
    for (*kind = 0; *kind < OBJECT_KIND_COUNT; ++*kind) {
        const char *rest = text_after(name, folders[*kind]);
        struct hash_text hex;
        if (!rest || strlen(rest) != sizeof hex.text || rest[2] != '/')
            continue;
        memcpy(hex.text, rest, 2);
        memcpy(hex.text + 2, rest + 3, sizeof hex.text - 2);
        return hash_parse(hex.text, 0, hash) && text_equal(hash_format(*hash).text, hex.text);
    }
    return false;
}

const char *index_name(struct arena *arena, struct hash digest, const char *arch)
{
    const struct hash parts[] = {digest, hash_of(bytes_of_text(arch))};
    return object_name(arena, OBJECT_INDEX, hash_of(bytes_of(parts, sizeof parts)));
}

struct hash entry_object_hash(struct hash key, struct bytes signer)
{
    if (!signer.size)
        return key;
    const struct hash parts[] = {key, hash_of(signer)};
    return hash_of(bytes_of(parts, sizeof parts));
}

static struct bytes object_make(struct arena *arena, struct bytes signature, struct bytes content)
{
    size_t before = signature.size ? sizeof SIGNED_MAGIC - 1 + signature.size : 0;
    size_t room = ZSTD_compressBound(content.size);
    uint8_t *whole = arena_reserve(arena, before + HEAD_BYTES + room);
    uint8_t *object = whole + before;
    size_t size = ZSTD_compress(object + HEAD_BYTES, room, content.data, content.size, ZSTD_LEVEL);
    struct bytes compressed = bytes_of(object + HEAD_BYTES, ZSTD_isError(size) ? 0 : size);
    struct hash checksum = hash_of(compressed);
    if (signature.size)
        memcpy(mempcpy(whole, SIGNED_MAGIC, sizeof SIGNED_MAGIC - 1), signature.data,
               signature.size);
    memcpy(mempcpy(object, MAGIC, sizeof MAGIC - 1), &checksum, sizeof checksum);
    return bytes_of(whole, before + HEAD_BYTES + compressed.size);
}

struct bytes object_wrap(struct arena *arena, struct bytes content)
{
    return object_make(arena, (struct bytes){0}, content);
}

struct bytes record_wrap(struct arena *arena, const struct schema *schema, const void *record)
{
    return object_wrap(arena, record_encode(arena, schema, record));
}

bool record_unwrap(struct arena *arena, struct bytes object, size_t limit,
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

/* Returns only those members of the entry that a signature covers. */
static struct packed_entry entry_reduce(const struct packed_entry *packed)
{
    return (struct packed_entry){packed->key,         packed->request,  packed->source,
                                 packed->source_hash, packed->manifest, packed->artifact,
                                 packed->headers,     packed->lacks};
}

struct bytes entry_wrap(struct arena *arena, const struct packed_entry *packed)
{
    struct packed_entry reduced = entry_reduce(packed);
    return object_make(arena, packed->provenance.signature,
                       record_encode(arena, &packed_entry_schema, &reduced));
}

bool entry_unwrap(struct arena *arena, struct bytes object, const struct trust *trust,
                  struct packed_entry *packed, struct unpacked_entry *parts, struct error *error)
{
    struct reader reader = reader_of(object);
    struct provenance provenance = {"", ARRIVAL_REMOTE, .is_trusted = trust->is_required};
    if (bytes_start_with(object, SIGNED_MAGIC)) {
        reader_take(&reader, sizeof SIGNED_MAGIC - 1);
        provenance.signature = reader_take(&reader, sizeof(struct signature));
    }
    struct signature signature;
    size_t limit = OBJECT_MAX_BYTES;
    const char *fault =
        trust->is_required ? signature_read(provenance.signature, "", trust, &signature) : NULL;
    if (fault)
        return FAIL(error, STATUS_UNTRUSTED, "%s", fault);
    if (trust->is_required)
        limit = MIN(limit, signature_size(&signature) + RECORD_OVERHEAD_BYTES);

    bool is_intact = record_unwrap(arena, reader.rest, limit, &packed_entry_schema, packed) &&
                     !(trust->is_required && signature_check_entry(&signature, packed)) &&
                     !(packed->lacks & STRIPPED_OUTPUT) &&
                     packed_entry_unpack(arena, packed, parts, error);
    if (!is_intact)
        return FAIL(error, trust->is_required ? STATUS_UNTRUSTED : STATUS_INVALID, ALTERED_TEXT);
    *packed = entry_reduce(packed);
    packed->provenance = provenance;
    return true;
}
