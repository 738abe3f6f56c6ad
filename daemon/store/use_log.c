#include "daemon/store/use_log.h"

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/size.h"
#include "proto/counters.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define NEW_LOG_NAME USE_LOG_NAME ".new"
#define MAX_COLLECTED_BYTES (16 * MIB)

static bool header_read(int fd, struct use_log_header *header)
{
    return pread(fd, header, sizeof *header, 0) == sizeof *header;
}

static bool lock_take(int fd)
{
    return fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0;
}

bool use_log_open(struct use_log *log, int folder_fd)
{
    log->fd = openat(folder_fd, USE_LOG_NAME, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    return log->fd >= 0 && header_read(log->fd, &log->header);
}

bool use_log_lock(const struct use_log *log)
{
    return lock_take(log->fd);
}

bool use_log_replace(struct use_log *log, int folder_fd)
{
    struct use_log_header header = log->header;
    header.collected = sizeof header;
    unlinkat(folder_fd, NEW_LOG_NAME, 0);
    int fd = openat(folder_fd, NEW_LOG_NAME, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return false;
    if (!file_write_all(fd, bytes_of(&header, sizeof header)) || !lock_take(fd) ||
        renameat(folder_fd, NEW_LOG_NAME, folder_fd, USE_LOG_NAME) != 0) {
        close(fd);
        return false;
    }
    if (log->former_fd >= 0)
        close(log->former_fd);
    *log = (struct use_log){fd, header, log->fd, log->header.collected};
    return true;
}

void use_log_update(struct use_log *log, struct use_log_header header)
{
    /* If the write fails, use_log_is_intact finds the difference. */
    bool differs = memcmp(&header, &log->header, sizeof header) != 0;
    log->header = header;
    if (differs)
        file_write_at(log->fd, 0, bytes_of(&header, sizeof header));
}

bool use_log_is_intact(const struct use_log *log)
{
    struct stat status;
    struct use_log_header header;
    return fstat(log->fd, &status) == 0 && status.st_nlink &&
           (size_t)status.st_size % sizeof(struct published_use) == 0 &&
           (uint64_t)status.st_size >= log->header.collected && header_read(log->fd, &header) &&
           memcmp(&header, &log->header, sizeof header) == 0;
}

void uses_take(struct arena *arena, const struct published_use *given, size_t count,
               struct published_uses *uses)
{
    for (size_t i = 0; i < count; i++)
        if (given[i].outcome == OUTCOME_HIT || given[i].outcome == OUTCOME_SEED)
            LIST_PUSH(arena, uses, given[i]);
}

/* Appends the uses from `offset` on to the list, and returns the offset after them. */
static uint64_t uses_read(struct arena *arena, int fd, uint64_t offset, struct published_uses *uses)
{
    struct published_use chunk[512];
    size_t count = COUNT_OF(chunk);
    while (fd >= 0 && count == COUNT_OF(chunk) &&
           uses->count * sizeof *chunk < MAX_COLLECTED_BYTES) {
        ssize_t bytes = pread(fd, chunk, sizeof chunk, (off_t)offset);
        count = bytes > 0 ? (size_t)bytes / sizeof *chunk : 0;
        offset += count * sizeof *chunk;
        uses_take(arena, chunk, count, uses);
    }
    return offset;
}

static int use_compare(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct hash));
}

void uses_sum(struct arena *arena, uid_t owner, struct published_uses *uses,
              struct stats_update *update)
{
    if (!uses->count)
        return;
    qsort(uses->items, uses->count, sizeof *uses->items, use_compare);
    uint64_t now = clock_date();
    int64_t from_seeds = 0;
    LIST_EACH (use, uses) {
        if (use == uses->items || use_compare(use - 1, use))
            LIST_PUSH(arena, &update->uses, {owner, use->key});
        struct entry_use *sum = &update->uses.items[update->uses.count - 1];
        sum->hits++;
        if (use->time > sum->time)
            sum->time = use->time < now ? use->time : now;
        from_seeds += use->outcome == OUTCOME_SEED;
    }
    const char *hits = counter_table[COUNTER_HITS].name;
    LIST_PUSH(arena, &update->changes, {owner, hits, (int64_t)uses->count});
    LIST_PUSH(arena, &update->changes, {owner, arena_format(arena, "%s.seed", hits), from_seeds});
}

struct stats_update use_log_collect(struct use_log *log, struct arena *arena)
{
    struct published_uses uses = {0};
    struct stats_update update = {0};
    struct use_log_header header = log->header;
    log->former_collected = uses_read(arena, log->former_fd, log->former_collected, &uses);
    header.collected = uses_read(arena, log->fd, header.collected, &uses);
    use_log_update(log, header);
    uses_sum(arena, geteuid(), &uses, &update);
    return update;
}

void use_log_close(struct use_log *log)
{
    if (log->fd >= 0)
        close(log->fd);
    if (log->former_fd >= 0)
        close(log->former_fd);
    *log = (struct use_log){.fd = -1, .former_fd = -1};
}
