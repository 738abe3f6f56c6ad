/* Fetches the requesting client's files for one job. Each path is requested once, and the reply is
 * reused for the rest of the job. The replies are allocated in the job's arena. */
#pragma once

#include "lib/base/table.h"
#include "proto/channel.h"

struct client_files {
    struct arena *arena;
    struct channel *daemon;
    struct table known;
    const struct snapshot *guess; /* The paths that the job may request, or NULL. */
};

struct snapshot_entry {
    const char *path;
    struct file_reply file_reply;
};

/* A snapshot holds the file replies of one compile, so that a later job can save round trips. A
 * snapshot owns its memory. A zeroed snapshot is empty. */
struct snapshot {
    struct arena arena;
    struct entries LIST_OF(struct snapshot_entry) entries;
    struct bytes manifest, stat_cache;
    size_t bytes;
};

void client_files_release(struct client_files *files);

const struct file_reply *client_files_get(struct client_files *files, const char *path);

/* Returns true if every path in the snapshot still has the same bytes and is the same file. This
 * usually takes one file request. The replies are then cached for this job. */
bool client_files_confirms(struct client_files *files, const struct snapshot *snapshot);

/* Replaces the snapshot with a copy of this job's file reply for each path in a manifest. */
void snapshot_take(struct snapshot *snapshot, struct client_files *files,
                   const struct manifest *manifest, struct bytes stat_cache);
void snapshot_release(struct snapshot *snapshot);
