#include "proto/packed_entry.h"

#include "proto/limits.h"

#define MAX_NAMES ((size_t)65536)

/* clang-format off */
SCHEMA(provenance,
    ONE(provenance, 1, TEXT, label),
    ONE(provenance, 2, NUMBER, arrival),
    ONE(provenance, 3, BYTES, signature),
    ONE(provenance, 4, FLAG, is_trusted));

SCHEMA(packed_entry,
    ONE(packed_entry, 1, HASH, key),
    ONE(packed_entry, 2, BYTES, request),
    ONE(packed_entry, 3, BYTES, source),
    ONE(packed_entry, 4, HASH, source_hash),
    ONE(packed_entry, 5, BYTES, manifest),
    ONE(packed_entry, 6, BYTES, artifact),
    MANY(packed_entry, 7, BYTES, headers, LIMIT_HEADERS),
    ONE(packed_entry, 128, NUMBER, lacks),
    MANY(packed_entry, 8, TEXT, labels, MAX_NAMES),
    MANY(packed_entry, 9, TEXT, tags, MAX_NAMES),
    ONE(packed_entry, 10, TEXT, origin),
    ONE(packed_entry, 11, TEXT, library),
    ONE_RECORD(packed_entry, 12, provenance, provenance),
    MANY_RECORDS(packed_entry, 13, provenance, label_provenances, MAX_NAMES),
    ONE(packed_entry, 14, BYTES, request_hash),
    ONE(packed_entry, 15, FLAG, replaces));
/* clang-format on */

struct provenance label_provenance(const struct packed_entry *packed, const char *label)
{
    LIST_EACH (each, &packed->label_provenances)
        if (text_equal(each->label, label))
            return *each;
    return (struct provenance){label, ARRIVAL_OWN, .is_trusted = true};
}

static bool headers_agree(const struct packed_entry *packed, const struct manifest *manifest)
{
    size_t count = 0;
    if (!(packed->lacks & STRIPPED_HEADERS))
        LIST_EACH (dependency, &manifest->dependencies)
            if (dependency->kind == PATH_FILE &&
                (count == packed->headers.count ||
                 !hash_equal(hash_of(packed->headers.items[count++]), dependency->content)))
                return false;
    return count == packed->headers.count;
}

static bool source_agrees(struct arena *arena, const struct packed_entry *packed,
                          struct unpacked_entry *unpacked)
{
    if (packed->lacks & STRIPPED_SOURCE)
        return !packed->source.size;
    unpacked->request.source = (const char *)arena_copy(arena, packed->source).data;
    return hash_equal(hash_of(packed->source), packed->source_hash) &&
           hash_equal(hash_of(record_encode(arena, &request_schema, &unpacked->request)),
                      unpacked->artifact.digest);
}

bool packed_entry_unpack(struct arena *arena, const struct packed_entry *packed,
                         struct unpacked_entry *unpacked, struct error *error)
{
    if (!record_decode(arena, &request_schema, packed->request, &unpacked->request, error) ||
        !record_decode(arena, &manifest_schema, packed->manifest, &unpacked->manifest, error) ||
        !record_decode(arena, &artifact_schema, packed->artifact, &unpacked->artifact, error))
        return false;
    bool intact =
        (unpacked->artifact.images.count || unpacked->artifact.outputs.count) &&
        hash_equal(entry_key(&unpacked->artifact, hash_of(packed->manifest)), packed->key) &&
        source_agrees(arena, packed, unpacked) && headers_agree(packed, &unpacked->manifest);
    if (arena->failed)
        return FAIL_MEMORY(error);
    return intact || FAIL(error, STATUS_IO, "entry %s is damaged: its parts do not match its key",
                          hash_format(packed->key).text);
}

bool packed_entry_take_request(struct arena *arena, struct packed_entry *packed,
                               struct bytes submitted, struct error *error)
{
    struct request request;
    if (!record_decode(arena, &request_schema, submitted, &request, error))
        return false;
    packed->source = bytes_of_text(request.source);
    packed->source_hash = hash_of(packed->source);
    request.source = NULL;
    packed->request = record_encode(arena, &request_schema, &request);
    return !arena->failed || FAIL_MEMORY(error);
}
