#include "client/files/program_id.h"

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/file_system.h"
#include "lib/base/installed.h"
#include "lib/base/size.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define CHUNK_BYTES (256 * KIB)

/* A program of the user's own that is this small, such as a script, is read like a header. */
#define ALWAYS_READ_BYTES MIB

/* The file is a table of buckets, and a stat hash chooses the bucket. Writers take no lock, because
 * a torn slot fails its checksum. */
#define BUCKETS 256
#define SLOTS 4

struct slot {
    struct program_id id;
    uint64_t checksum;
};

static uint64_t checksum_of(const struct program_id *id)
{
    return hash_short_of(bytes_of(id, sizeof *id));
}

/* Each chunk is hashed together with the hash of all that came before it. */
static bool content_hash(int fd, off_t size, struct hash *hash)
{
    uint8_t *chunk = malloc(sizeof *hash + CHUNK_BYTES);
    bool read = chunk;
    *hash = (struct hash){{0}};
    for (off_t offset = 0; read && offset < size; offset += (off_t)CHUNK_BYTES) {
        size_t length =
            (size_t)(size - offset) < CHUNK_BYTES ? (size_t)(size - offset) : CHUNK_BYTES;
        read = pread(fd, mempcpy(chunk, hash, sizeof *hash), length, offset) == (ssize_t)length;
        if (read)
            *hash = hash_of(bytes_of(chunk, sizeof *hash + length));
    }
    free(chunk);
    return read;
}

static bool id_find(const char *path, int fd, int memory_fd, struct program_id *id)
{
    uint64_t now = clock_date();
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    id->stamp = 0;
    if ((size_t)status.st_size <= ALWAYS_READ_BYTES && !path_is_installed(path))
        return content_hash(fd, status.st_size, &id->hash);
    id->stamp = file_stat_hash(&status);

    struct slot bucket[SLOTS] = {0};
    off_t offset = (off_t)(id->stamp % BUCKETS * sizeof bucket);
    bool remembers = memory_fd >= 0 && pread(memory_fd, bucket, sizeof bucket, offset) >= 0;
    for (size_t i = 0; i < SLOTS; i++) {
        if (bucket[i].id.stamp == id->stamp && bucket[i].checksum == checksum_of(&bucket[i].id)) {
            *id = bucket[i].id;
            return true;
        }
    }

    if (!content_hash(fd, status.st_size, &id->hash) || fstat(fd, &status) != 0)
        return false;
    if (file_stat_hash(&status) != id->stamp || !file_is_settled(&status, now) ||
        !file_system_has_real_times(fd, &status))
        id->stamp = 0;
    memmove(bucket + 1, bucket, sizeof bucket - sizeof *bucket);
    bucket[0] = (struct slot){*id, checksum_of(id)};
    /* If this write fails, the next caller reads the program again. */
    if (id->stamp && remembers && lseek(memory_fd, offset, SEEK_SET) == offset)
        file_write_all(memory_fd, bytes_of(bucket, sizeof bucket));
    return true;
}

const char *program_ids_path(struct arena *arena, const struct settings *settings)
{
    return arena_format(arena, "%s/program-ids", settings->folder);
}

bool program_id_read(const char *path, const char *memory, struct program_id *id)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    int memory_fd =
        memory ? open(memory, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600) : -1;
    struct stat status;
    bool is_own = memory_fd >= 0 && fstat(memory_fd, &status) == 0 && status.st_uid == geteuid();
    bool found = id_find(path, fd, is_own ? memory_fd : -1, id);
    if (memory_fd >= 0)
        close(memory_fd);
    close(fd);
    return found;
}
