#include "proto/published.h"

#include "lib/base/file.h"

#include <limits.h>
#include <stdio.h>

static uint64_t checksum_of(const uint8_t *file, const struct published_header *header)
{
    size_t skipped = sizeof header->checksum;
    return hash_short_of(bytes_of(file + skipped, sizeof *header - skipped + header->answer_bytes));
}

struct bytes published_encode(struct arena *arena, struct hash name, uint64_t epoch,
                              const struct answer *answer)
{
    const struct answer kept = {
        .outcome = answer->outcome == OUTCOME_SEED ? OUTCOME_SEED : OUTCOME_HIT,
        .key = answer->key,
        .artifact = answer->artifact,
        .manifest = answer->manifest,
        .foreign = answer->foreign,
    };
    struct published_header header = {.epoch = epoch, .name = name};
    struct buffer file = {0};
    buffer_append(&file, &header, sizeof header);
    record_append(&file, &answer_schema, &kept);
    header.answer_bytes = file.size - sizeof header;
    buffer_append(&file, answer->stat_cache.data, answer->stat_cache.size);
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
    struct bytes rest = bytes_of(file.data + sizeof *header, file.size - sizeof *header);
    if (header->answer_bytes > rest.size || !hash_equal(header->name, name) ||
        header->checksum != checksum_of(file.data, header) ||
        !record_decode(arena, &answer_schema, bytes_of(rest.data, header->answer_bytes), answer,
                       &ignored))
        return false;
    answer->stat_cache =
        bytes_of(rest.data + header->answer_bytes, rest.size - header->answer_bytes);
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
    return file_stat_hash(&status) ^ log << 1;
}
