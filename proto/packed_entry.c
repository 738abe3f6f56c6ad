#include "proto/packed_entry.h"

#include "proto/limits.h"

#define MOST_NAMES ((size_t)65536)

/* clang-format off */
SCHEMA(parcel,
    ONE(parcel, 1, HASH, key),
    ONE(parcel, 2, BYTES, request),
    ONE(parcel, 3, BYTES, source),
    ONE(parcel, 4, HASH, source_hash),
    ONE(parcel, 5, BYTES, manifest),
    ONE(parcel, 6, BYTES, artifact),
    MANY(parcel, 7, BYTES, headers, LIMIT_HEADERS),
    ONE(parcel, 128, NUMBER, lacks),
    MANY(parcel, 8, TEXT, labels, MOST_NAMES),
    MANY(parcel, 9, TEXT, tags, MOST_NAMES),
    ONE(parcel, 10, TEXT, origin),
    ONE(parcel, 11, TEXT, library),
    MANY(parcel, 12, TEXT, leftovers, MOST_NAMES));
/* clang-format on */

static bool headers_agree(const struct parcel *parcel, const struct manifest *manifest)
{
    size_t count = 0;
    if (!(parcel->lacks & LACKS_HEADERS))
        LIST_EACH (dependency, &manifest->dependencies)
            if (dependency->kind == PATH_FILE &&
                (count == parcel->headers.count ||
                 !hash_equal(hash_of(parcel->headers.items[count++]), dependency->content)))
                return false;
    return count == parcel->headers.count;
}

static bool source_agrees(struct arena *arena, const struct parcel *parcel,
                          struct unpacked *unpacked)
{
    if (parcel->lacks & LACKS_SOURCE)
        return !parcel->source.size;
    unpacked->request.source = (const char *)arena_copy(arena, parcel->source).data;
    return hash_equal(hash_of(parcel->source), parcel->source_hash) &&
           hash_equal(hash_of(record_encode(arena, &request_schema, &unpacked->request)),
                      unpacked->artifact.digest);
}

bool parcel_unpack(struct arena *arena, const struct parcel *parcel, struct unpacked *unpacked,
                   struct error *error)
{
    if (!record_decode(arena, &request_schema, parcel->request, &unpacked->request, error) ||
        !record_decode(arena, &manifest_schema, parcel->manifest, &unpacked->manifest, error) ||
        !record_decode(arena, &artifact_schema, parcel->artifact, &unpacked->artifact, error))
        return false;
    bool whole =
        unpacked->artifact.images.count &&
        hash_equal(entry_key(&unpacked->artifact, hash_of(parcel->manifest)), parcel->key) &&
        source_agrees(arena, parcel, unpacked) && headers_agree(parcel, &unpacked->manifest);
    if (arena->failed)
        return FAIL_MEMORY(error);
    return whole || FAIL(error, STATUS_IO, "entry %s is damaged: its parts do not match its key",
                         hash_format(parcel->key).text);
}

bool parcel_strip(struct arena *arena, struct parcel *parcel, uint64_t lacks, struct error *error)
{
    struct unpacked parts;
    if (!parcel_unpack(arena, parcel, &parts, error))
        return false;
    parcel->lacks |= lacks;
    if (lacks & LACKS_HEADERS)
        parcel->headers = (struct contents){0};
    if (lacks & LACKS_SOURCE) {
        LIST_EACH (header, &parts.request.headers)
            header->value = NULL;
        parts.request.source = parcel->origin = parcel->library = NULL;
        parcel->source.size = 0;
        parcel->request = record_encode(arena, &request_schema, &parts.request);
    }
    if (lacks & LACKS_LOG) {
        parts.artifact.log = NULL;
        parts.artifact.log_padding = 0;
    }
    for (size_t i = 0; (lacks & LACKS_PTX) && i < parts.artifact.images.count; i++) {
        struct image *image = &parts.artifact.images.items[i];
        image->ptx = NULL;
        if (!image->cubin.size && !image->ltoir.size)
            return FAIL(
                error, STATUS_INVALID,
                "%s has only PTX for %s, so stripping that leaves no code: keep the PTX, or "
                "leave the entry out",
                parts.artifact.name, parts.artifact.arch);
    }
    if (lacks & LACKS_OUTPUT)
        parcel->artifact = record_encode(arena, &artifact_schema, &parts.artifact);
    return !arena->failed || FAIL_MEMORY(error);
}

bool parcel_take_request(struct arena *arena, struct parcel *parcel, struct bytes submitted,
                         struct error *error)
{
    struct request request;
    if (!record_decode(arena, &request_schema, submitted, &request, error))
        return false;
    parcel->source = bytes_of_text(request.source);
    parcel->source_hash = hash_of(parcel->source);
    request.source = NULL;
    parcel->request = record_encode(arena, &request_schema, &request);
    return !arena->failed || FAIL_MEMORY(error);
}
