#include "proto/published.h"

#include "lib/base/file.h"

#include <limits.h>
#include <stdalign.h>
#include <stdio.h>
#include <unistd.h>

static uint64_t checksum_of(const uint8_t *file, const struct published_header *header)
{
    size_t skipped = sizeof header->checksum;
    return hash_short_of(bytes_of(file + skipped, published_stat_cache_offset(header) - skipped));
}

off_t index_find(int fd, struct hash name, struct hash wanted, struct index_slot *slot)
{
    struct index_slot bucket[INDEX_WAYS];
    size_t start = hash_short_of(bytes_of(&name, sizeof name)) % INDEX_BUCKETS * sizeof bucket;
    if (pread(fd, bucket, sizeof bucket, (off_t)start) != sizeof bucket)
        return -1;
    for (size_t way = 0; way < INDEX_WAYS; way++) {
        *slot = bucket[way];
        if (hash_equal(slot->name, wanted))
            return (off_t)(start + way * sizeof *slot);
    }
    return -1;
}

/* Returns where the artifact's main part lies in an encoded answer. */
static size_t main_part_offset(struct arena *arena, struct bytes encoded)
{
    struct answer answer;
    struct error ignored;
    return record_decode(arena, &answer_schema, encoded, &answer, &ignored) && answer.artifact.size
               ? (size_t)(answer.artifact.data - encoded.data) +
                     artifact_main_offset(arena, answer.artifact)
               : 0;
}

/* An imported entry has no stat cache yet. It gets zeros, so that no client makes the file grow. */
static void stat_cache_append(struct arena *arena, struct buffer *file, const struct answer *answer)
{
    struct manifest manifest;
    struct error ignored;
    buffer_append(file, answer->stat_cache.data, answer->stat_cache.size);
    if (!answer->stat_cache.size &&
        record_decode(arena, &manifest_schema, answer->manifest, &manifest, &ignored))
        for (size_t i = 0; i < manifest.dependencies.count; i++)
            buffer_append(file, &(uint64_t){0}, sizeof(uint64_t));
}

struct bytes published_encode(struct arena *arena, struct published_header header,
                              const struct answer *answer)
{
    const struct answer kept = {
        .outcome = answer->outcome == OUTCOME_SEED ? OUTCOME_SEED : OUTCOME_HIT,
        .key = answer->key,
        .artifact = answer->artifact,
        .manifest = answer->manifest,
        .foreign = answer->foreign,
    };
    struct buffer file = {0};
    buffer_append(&file, &header, sizeof header);
    struct bytes encoded = record_encode(arena, &answer_schema, &kept);
    header.padding = -(sizeof header + main_part_offset(arena, encoded)) % alignof(max_align_t);
    header.answer_bytes = encoded.size;
    buffer_append(&file, (uint8_t[alignof(max_align_t)]){0}, header.padding);
    buffer_append(&file, encoded.data, encoded.size);
    stat_cache_append(arena, &file, answer);
    if (!file.failed) {
        memcpy(file.data, &header, sizeof header);
        header.checksum = checksum_of(file.data, &header);
        memcpy(file.data, &header, sizeof header);
    }
    return buffer_finish(&file, arena);
}

bool published_decode(struct arena *arena, struct bytes file, struct hash name,
                      struct published_header *header, struct answer *answer)
{
    struct error ignored;
    if (file.size < sizeof *header)
        return false;
    memcpy(header, file.data, sizeof *header);
    size_t end = published_stat_cache_offset(header);
    if (header->padding > file.size || header->answer_bytes > file.size || end > file.size ||
        !hash_equal(header->name, name) || header->checksum != checksum_of(file.data, header) ||
        !record_decode(arena, &answer_schema,
                       bytes_of(file.data + end - header->answer_bytes, header->answer_bytes),
                       answer, &ignored))
        return false;
    answer->stat_cache = bytes_of(file.data + end, file.size - end);
    return true;
}

uint64_t published_store_stamp(const char *folder)
{
    char path[PATH_MAX];
    struct stat status;
    int length = snprintf(path, sizeof path, "%s/" STORE_FILE_NAME "-wal", folder);
    if (length >= (int)sizeof path)
        return 0;
    uint64_t log = stat(path, &status) == 0 ? file_stat_hash(&status) : 0;
    path[(size_t)length - strlen("-wal")] = '\0';
    /* Times in whole seconds could hide a write. */
    if (stat(path, &status) != 0 || !status.st_ctim.tv_nsec)
        return 0;
    /* Another release may have another layout of the files, and must not trust them. */
    return (file_stat_hash(&status) ^ log << 1) + KCACHE_RELEASE_NUMBER;
}
