#include "lib/base/file.h"

#include "lib/base/clock.h"
#include "lib/base/file_system.h"
#include "lib/base/hash.h"
#include "lib/base/size.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <sys/random.h>
#include <unistd.h>

/* File times advance in ticks. A tick is a few milliseconds if the times have fractions of a
 * second, and otherwise up to two seconds. */
#define FINE_TICK_MICROSECONDS (50 * MILLISECOND)
#define COARSE_TICK_MICROSECONDS (3 * SECOND)

#define PIPE_FIRST_BYTES (64 * KIB)

uint64_t file_stat_hash(const struct stat *status)
{
    const int64_t parts[] = {
        (int64_t)status->st_dev, (int64_t)status->st_ino, status->st_size,
        status->st_mtim.tv_sec,  status->st_mtim.tv_nsec, status->st_ctim.tv_sec,
        status->st_ctim.tv_nsec,
    };
    return hash_short_of(bytes_of(parts, sizeof parts));
}

bool file_is_settled(const struct stat *status, uint64_t now)
{
    uint64_t tick = status->st_ctim.tv_nsec ? FINE_TICK_MICROSECONDS : COARSE_TICK_MICROSECONDS;
    return microseconds_of(status->st_ctim) + tick < now;
}

/* Waits until `fd` is readable. A non-blocking open of a FIFO succeeds before the FIFO has a
 * writer, and a read would then report end of file. poll waits for the writer. */
static bool input_await(int fd, const struct wait_limit *wait, const char *path,
                        struct error *error)
{
    while (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, wait_milliseconds(wait)) <= 0)
        if (!wait_may_continue(wait, path, error))
            return false;
    return wait_may_continue(wait, path, error);
}

static size_t room_grow(size_t room, size_t limit)
{
    return room < limit / 2 ? room * 2 + PIPE_FIRST_BYTES : limit + 1;
}

/* Reads to the end of the file, or to one byte past the limit. The size from stat is only a hint,
 * because the file may grow or may be a pipe. */
static bool content_read(struct arena *arena, int fd, const char *path, size_t limit,
                         const struct wait_limit *wait, struct loaded_file *file,
                         struct error *error)
{
    size_t expected = (size_t)file->status.st_size;
    bool waits = wait && !S_ISREG(file->status.st_mode);
    uint8_t *data = NULL;
    size_t size = 0;
    for (size_t room = 0; size <= limit;) {
        if (size == room) {
            room = room ? room_grow(room, limit) : expected + 1;
            uint8_t *larger = arena_reserve(arena, room + 1);
            if (!larger) {
                errno = ENOMEM;
                return false;
            }
            data = size ? memcpy(larger, data, size) : larger;
        }
        if (waits && !input_await(fd, wait, path, error)) {
            errno = ECANCELED;
            return false;
        }
        ssize_t got = read(fd, data + size, room - size);
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR && !(waits && errno == EAGAIN))
            return false;
        size += got > 0 ? (size_t)got : 0;
    }
    data[size] = '\0';
    file->content = bytes_of(data, size);
    return true;
}

bool file_load(struct arena *arena, const char *path, size_t limit, const struct wait_limit *wait,
               struct loaded_file *file, struct error *error)
{
    uint64_t now = clock_date();
    struct stat after;
    *file = (struct loaded_file){0};
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    bool opened = fd >= 0 && fstat(fd, &file->status) == 0;
    size_t size = (size_t)file->status.st_size;
    bool loaded =
        opened && size <= limit && content_read(arena, fd, path, limit, wait, file, error);
    int cause = errno;

    /* The size check excludes files in /proc, which report a size of 0 and meaningless times. */
    file->settled = loaded && file->content.size == size && file_is_settled(&file->status, now) &&
                    fstat(fd, &after) == 0 &&
                    file_stat_hash(&after) == file_stat_hash(&file->status);
    file->has_real_times = file->settled && file_system_has_real_times(fd, &file->status);
    if (fd >= 0)
        close(fd);

    if (size > limit || file->content.size > limit)
        return FAIL(error, STATUS_LIMIT, "%s is larger than the limit of %zu MiB", path,
                    limit / MIB);
    if (!loaded && cause == ENOENT)
        error_set(error, STATUS_NOT_FOUND, "cannot read %s: no such file; check the path", path);
    else if (!loaded && cause != ECANCELED)
        error_set(error, cause == ENOMEM ? STATUS_MEMORY : STATUS_IO, "cannot read %s: %s", path,
                  error_describe(cause));
    errno = cause;
    return loaded;
}

bool file_write_all(int fd, struct bytes content)
{
    for (size_t done = 0; done < content.size;) {
        ssize_t written = write(fd, content.data + done, content.size - done);
        if (written < 0 && errno != EINTR)
            return false;
        done += written > 0 ? (size_t)written : 0;
    }
    return true;
}

bool file_write_at(int fd, off_t offset, struct bytes content)
{
    return lseek(fd, offset, SEEK_SET) == offset && file_write_all(fd, content);
}

static bool replacement_write(const char *path, struct bytes content, mode_t mode, bool syncs)
{
    /* The name is random because other hosts may write to the same folder. */
    uint64_t random;
    char temporary[PATH_MAX];
    if (getrandom(&random, sizeof random, 0) < 0)
        return false;
    snprintf(temporary, sizeof temporary, "%.*s.kcache-%jx", (int)(text_base_name(path) - path),
             path, (uintmax_t)random);
    int fd = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode ? mode : 0666);
    if (fd < 0)
        return false;
    if (mode)
        fchmod(fd, mode); /* This may fail, since some file systems have no modes. */

    bool written = file_write_all(fd, content) && (!syncs || fsync(fd) == 0);
    if (close(fd) == 0 && written && rename(temporary, path) == 0)
        return true;
    int cause = errno;
    unlink(temporary);
    errno = cause;
    return false;
}

bool file_replace(const char *path, struct bytes content, mode_t mode)
{
    return replacement_write(path, content, mode, false);
}

bool file_replace_synced(const char *path, struct bytes content, mode_t mode)
{
    return replacement_write(path, content, mode, true) && file_sync_name(path);
}

bool file_sync_name(const char *path)
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s.", (int)(text_base_name(path) - path), path);
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* A folder may be unreadable, and some network file systems refuse to sync one. */
    bool synced = fd < 0 || fsync(fd) == 0 || errno == EINVAL;
    if (fd >= 0)
        close(fd);
    return synced;
}

struct bytes bytes_skip_bom(struct bytes text)
{
    static const char mark[] = BYTE_ORDER_MARK;
    while (bytes_start_with(text, mark))
        text = bytes_of(text.data + strlen(mark), text.size - strlen(mark));
    return text;
}

const char *text_skip_bom(const char *text)
{
    /* A byte-order mark is at the start, so the rest of the text need not be measured. */
    size_t length = strnlen(text, 64);
    return (const char *)bytes_skip_bom(bytes_of(text, length)).data;
}

bool text_encoding_check(struct bytes text, const char *name, struct error *error)
{
    bool has_byte_order_mark =
        bytes_start_with(text, "\xff\xfe") || bytes_start_with(text, "\xfe\xff");
    bool has_alternate_nuls = text.size >= 4 && (!text.data[0] != !text.data[1]) &&
                              (!text.data[0] == !text.data[2]) && (!text.data[1] == !text.data[3]);
    return !(has_byte_order_mark || has_alternate_nuls) ||
           FAIL(error, STATUS_INVALID, "%s is saved as UTF-16 or UTF-32: save it as UTF-8", name);
}

bool file_has_magic(const char *path, const char *magic)
{
    char start[4];
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    bool has =
        read(fd, start, sizeof start) == sizeof start && memcmp(start, magic, sizeof start) == 0;
    close(fd);
    return has;
}
