/* Reads and writes whole files, and detects cheaply whether a file has changed since it was
 * read. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/error.h"
#include "lib/base/wait.h"

#include <sys/stat.h>

/* Returns a file's stat hash: a hash of its device, inode, size, mtime and ctime. The ctime is
 * included because no edit can restore it. */
uint64_t file_stat_hash(const struct stat *status);

/* Returns true if a change to the file after `now`, a reading of clock_date, must change its stat
 * hash. */
bool file_is_settled(const struct stat *status, uint64_t now);

struct loaded_file {
    struct bytes content; /* Followed by a NUL. */
    struct stat status;
    /* True if an equal stat hash later proves that the content is unchanged. False if the file
     * changed while it was read, or so recently that it could change again in the same clock
     * tick. */
    bool settled;
    bool has_real_times; /* See file_system_has_real_times. */
};

/* Reads a whole file of at most `limit` bytes. If `wait` is not NULL, the file may be a pipe. If
 * `wait` is NULL, the call never waits for input. On failure errno is set, unless the status is
 * STATUS_LIMIT. */
bool file_load(struct arena *arena, const char *path, size_t limit, const struct wait_limit *wait,
               struct loaded_file *file, struct error *error);

/* Returns true if the file can be read, and begins with these four bytes. */
bool file_has_magic(const char *path, const char *magic);

/* Writes the content to a new file beside `path`, and renames the new file over `path`. Readers see
 * the old file or the new file, never a partial file. The file gets exactly `mode`, or what the
 * umask allows if `mode` is 0. On failure, returns false with errno set and leaves no file
 * behind. */
bool file_replace(const char *path, struct bytes content, mode_t mode);

/* As file_replace, but the file is on the disk when the call returns. */
bool file_replace_synced(const char *path, struct bytes content, mode_t mode);

/* Syncs the folder that holds `path`, so that a rename to that path survives a power cut. */
bool file_sync_name(const char *path);

/* Writes all of the content to the descriptor. On failure it returns false with errno set. */
bool file_write_all(int fd, struct bytes content);

/* Moves the descriptor to the offset, and then writes as file_write_all does. */
bool file_write_at(int fd, off_t offset, struct bytes content);

/* These functions return the text without any leading UTF-8 byte-order mark. */
struct bytes bytes_skip_bom(struct bytes text);
const char *text_skip_bom(const char *text);

/* Fails if the first bytes show that the text is UTF-16 or UTF-32. */
bool text_encoding_check(struct bytes text, const char *name, struct error *error);
