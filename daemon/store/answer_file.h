/* Writes the file of answers that a handover carries (proto/published.h). Answers are appended, and
 * a removed answer leaves a hole. The file has no name, so it ends with the daemon. Only one thread
 * may use it. */
#pragma once

#include "proto/published.h"

struct answer_file {
    int fd;
    int read_only_fd; /* This is the descriptor for clients. */
    uint64_t end;
};

/* Makes an empty file in the folder. Fails on a file system that cannot make holes. */
bool answer_file_open(struct answer_file *file, int folder_fd);

/* Also empties the file, because clients may keep it open for long. */
void answer_file_close(const struct answer_file *file);

/* These return false if the file could not be written, and must be closed. An answer whose bucket
 * is full is left out. */
bool answer_file_add(struct answer_file *file, struct hash name, struct bytes content);
bool answer_file_remove(const struct answer_file *file, struct hash name);

/* Replaces an answer's stat cache with another of the same size. */
void answer_file_set_stat_cache(const struct answer_file *file, struct hash name,
                                struct bytes stat_cache);
