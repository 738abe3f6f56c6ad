/* The requesting client's files, as one job sees them. Each path is asked for once, and the answer
 * holds for the rest of the job. Everything lives in the job's arena. */
#pragma once

#include "proto/channel.h"

struct client_files {
    struct arena *arena;
    struct channel *daemon;
    struct known *known;
    const struct snapshot *guess; /* At what the job will ask for, to save questions; or NULL. */
};

struct snapshot_entry {
    const char *path;
    struct file_reply file_reply;
};

/* What some compile saw, kept for a later job. Zeroed is empty. */
struct snapshot {
    struct arena arena;
    struct entries LIST_OF(struct snapshot_entry) entries;
    struct bytes manifest, stat_cache;
    size_t bytes;
};

void client_files_release(struct client_files *files);

const struct file_reply *client_files_get(struct client_files *files, const char *path);

/* Whether every path of the snapshot is as it was: the same bytes, and the same file. Mostly that
 * takes one question, and the answers are then known to this job. */
bool client_files_confirms(struct client_files *files, const struct snapshot *snapshot);

/* Replaces the snapshot with a copy of what this job was given for each path of a manifest. */
void snapshot_take(struct snapshot *snapshot, struct client_files *files,
                   const struct manifest *manifest, struct bytes stat_cache);
void snapshot_release(struct snapshot *snapshot);
