/* The client's side of dependencies: supplying a path to the compiler, and checking an entry's
 * manifest against what is there now. Both go through one function, so they cannot disagree.
 *
 * A survey remembers what it has seen, so a batch looks at each file once. Zeroed is empty. */
#pragma once

#include "client/compile/path_map.h"
#include "proto/messages.h"

struct survey {
    struct arena arena;
    struct sight *sights;
    uint64_t mount_device, mount_id; /* Of the last file whose mount was asked for. */
};

void survey_release(struct survey *survey);

/* Reads the path afresh. The supply lives in the arena. */
struct supply survey_supply(struct arena *arena, const struct roots *roots, const char *path);

/* The same for a daemon's question, which may be about many paths at once. */
struct supply survey_answer(struct arena *arena, const struct roots *roots, const struct ask *ask);

struct difference {
    const struct dependency *then; /* In the manifest. */
    struct dependency now;
};
struct differences LIST_OF(struct difference);

struct comparison {
    struct differences differences; /* Empty: the entry is what a compile would give. */
    struct bytes fresher_memo;      /* Empty if the entry's own is as good. */
};

/* Stops at `most` differences. False only if memory ran out. */
bool survey_compare(struct survey *survey, struct arena *arena, const struct roots *roots,
                    const struct manifest *manifest, struct bytes memo, size_t most,
                    struct comparison *comparison);

/* The difference as a reason for a miss: its kind, and a sentence with the user's own paths. */
struct pair difference_explain(struct arena *arena, const struct roots *roots,
                               const struct manifest *manifest,
                               const struct difference *difference);
