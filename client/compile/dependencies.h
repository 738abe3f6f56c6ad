/* The client's side of dependencies: supplying a path to the compiler, and checking an entry's
 * manifest against what is there now. Both go through one function, so they cannot disagree.
 *
 * A survey remembers what it has seen, so a batch looks at each file once. Zeroed is empty. */
#pragma once

#include "client/compile/path_map.h"
#include "proto/messages.h"

struct dependency_checker {
    struct arena arena;
    struct file_state *states;
    uint64_t mount_device, mount_id; /* Of the last file whose mount was asked for. */
};

void dependency_checker_release(struct dependency_checker *checker);

/* Reads the path afresh. The supply lives in the arena. */
struct file_reply dependency_read(struct arena *arena, const struct path_map *paths,
                                  const char *path);

/* The same for a daemon's question, which may be about many paths at once. */
struct file_reply dependencies_answer(struct arena *arena, const struct path_map *paths,
                                      const struct file_request *file_request);

struct difference {
    const struct dependency *then; /* In the manifest. */
    struct dependency now;
};
struct differences LIST_OF(struct difference);

struct comparison {
    struct differences differences;  /* Empty: the entry is what a compile would give. */
    struct bytes fresher_stat_cache; /* Empty if the entry's own is as good. */
};

/* Stops at `max` differences. False only if memory ran out. */
bool dependencies_compare(struct dependency_checker *checker, struct arena *arena,
                          const struct path_map *paths, const struct manifest *manifest,
                          struct bytes stat_cache, size_t max, struct comparison *comparison);

/* The difference as a reason for a miss: its kind, and a sentence with the user's own paths. */
struct pair difference_explain(struct arena *arena, const struct path_map *paths,
                               const struct manifest *manifest,
                               const struct difference *difference);
