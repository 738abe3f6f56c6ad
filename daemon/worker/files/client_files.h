/* The requesting client's files, as one job sees them. Each path is asked for once, and the answer
 * holds for the rest of the job. Everything lives in the job's arena. */
#pragma once

#include "proto/channel.h"

struct supplier {
    struct arena *arena;
    struct channel *daemon;
    struct known *known;
    const struct snapshot *guess; /* At what the job will ask for, to save questions; or NULL. */
};

struct sample {
    const char *path;
    struct supply supply;
};

/* What some compile saw, kept for a later job. Zeroed is empty. */
struct snapshot {
    struct arena arena;
    struct samples LIST_OF(struct sample) samples;
    struct bytes manifest, memo;
    size_t bytes;
};

void supplier_release(struct supplier *supplier);

const struct supply *supplier_get(struct supplier *supplier, const char *path);

/* Whether every path of the snapshot is as it was: the same bytes, and the same file. Mostly that
 * takes one question, and the answers are then known to this job. */
bool supplier_confirms(struct supplier *supplier, const struct snapshot *snapshot);

/* Replaces the snapshot with a copy of what this job was given for each path of a manifest. */
void snapshot_take(struct snapshot *snapshot, struct supplier *supplier,
                   const struct manifest *manifest, struct bytes memo);
void snapshot_release(struct snapshot *snapshot);
