/* Reading the user's files, and telling cheaply that one has not changed since. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/error.h"
#include "lib/base/wait.h"

#include <sys/stat.h>

/* A hash of the device, inode, size, mtime and ctime. No edit can put the ctime back. */
uint64_t file_stamp(const struct stat *status);

struct loaded_file {
    struct bytes content; /* Followed by a NUL. */
    struct stat status;
    /* Whether an equal stamp will mean equal content. Not so for a file that changed while it was
     * read, or so lately that it could change again within the same tick of the clock. */
    bool settled;
    bool has_real_times; /* See file_system_has_real_times. */
};

/* Reads a whole file of at most `limit` bytes. With `wait`, a pipe will do too; without, nothing is
 * waited for. On failure, errno says why, unless the status is STATUS_LIMIT. */
bool file_load(struct arena *arena, const char *path, size_t limit, const struct wait_limit *wait,
               struct loaded_file *file, struct error *error);

/* Writes the content to a new file beside `path`, and renames that over `path`. Readers see the old
 * file or the new one, never a part. The file gets exactly `mode`, or with 0 what the umask allows.
 * On failure it returns false with errno set, and leaves nothing behind. */
bool file_replace(const char *path, struct bytes content, mode_t mode);

/* Writes all of the content to the descriptor. On failure it returns false with errno set. */
bool file_write_all(int fd, struct bytes content);

/* Without its UTF-8 byte-order mark, if it has one. */
struct bytes bytes_unmarked(struct bytes text);
const char *text_unmarked(const char *text);

/* Refuses what is plainly not 8-bit text, such as UTF-16, by its first bytes. */
bool text_encoding_check(struct bytes text, const char *name, struct error *error);
