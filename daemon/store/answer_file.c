#include "daemon/store/answer_file.h"

#include "lib/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <unistd.h>

#define NEW_FILE_NAME "handover.new"

static bool hole_punch(int fd, uint64_t offset, uint64_t size)
{
    return fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset,
                     (off_t)roundup(size, PUBLISHED_BLOCK_BYTES)) == 0;
}

bool answer_file_open(struct answer_file *file, int folder_fd)
{
    unlinkat(folder_fd, NEW_FILE_NAME, 0);
    file->fd = openat(folder_fd, NEW_FILE_NAME, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0400);
    if (file->fd < 0)
        return false;
    file->read_only_fd = openat(folder_fd, NEW_FILE_NAME, O_RDONLY | O_CLOEXEC | O_NOATIME);
    file->end = INDEX_BYTES;
    if (unlinkat(folder_fd, NEW_FILE_NAME, 0) == 0 && file->read_only_fd >= 0 &&
        ftruncate(file->fd, INDEX_BYTES) == 0 && hole_punch(file->fd, 0, INDEX_BYTES))
        return true;
    answer_file_close(file);
    return false;
}

void answer_file_close(const struct answer_file *file)
{
    hole_punch(file->fd, 0, file->end);
    close(file->fd);
    if (file->read_only_fd >= 0)
        close(file->read_only_fd);
}

bool answer_file_add(struct answer_file *file, struct hash name, struct bytes content)
{
    struct index_slot slot;
    off_t place = index_find(file->fd, name, (struct hash){{0}}, &slot);
    if (place < 0)
        return true;
    slot = (struct index_slot){name, file->end, content.size};
    file->end += roundup(content.size, PUBLISHED_BLOCK_BYTES);
    return file_write_at(file->fd, (off_t)slot.offset, content) &&
           file_write_at(file->fd, place, bytes_of(&slot, sizeof slot));
}

bool answer_file_remove(const struct answer_file *file, struct hash name)
{
    struct index_slot slot;
    errno = 0;
    off_t place = index_find(file->fd, name, name, &slot);
    if (place < 0)
        return !errno;
    return hole_punch(file->fd, slot.offset, slot.size) &&
           file_write_at(file->fd, place, bytes_of(&(struct index_slot){0}, sizeof slot));
}

void answer_file_set_stat_cache(const struct answer_file *file, struct hash name,
                                struct bytes stat_cache)
{
    struct index_slot slot;
    struct published_header header;
    if (index_find(file->fd, name, name, &slot) >= 0 &&
        pread(file->fd, &header, sizeof header, (off_t)slot.offset) == sizeof header &&
        published_stat_cache_offset(&header) + stat_cache.size == slot.size)
        file_write_at(file->fd, (off_t)(slot.offset + slot.size - stat_cache.size), stat_cache);
}
