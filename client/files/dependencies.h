/* Reads the user's files for the compiler, and checks an entry's manifest against the files as they
 * are now. Both tasks resolve paths through one function, so they cannot disagree.
 *
 * A dependency checker remembers each file that it has seen, so a batch looks at each file once. A
 * zeroed checker is empty. Only one thread may use a checker at a time. */
#pragma once

#include "client/files/path_map.h"
#include "lib/base/table.h"
#include "proto/messages.h"

struct dependency_checker {
    struct arena arena;
    struct table states;
    /* The last device whose mount id was looked up, and that id. */
    uint64_t mount_device, mount_id;
    /* During a long comparison, the toolkit's folder is open, which shortens each lookup below it.
     */
    const char *folder;
    int folder_fd;
};

void dependency_checker_release(struct dependency_checker *checker);

/* Reads the path, and uses nothing remembered. The reply lives in the arena. */
struct file_reply dependency_read(struct arena *arena, const struct path_map *paths,
                                  const char *path);

/* Answers a daemon's file request. The request either names one path to read, or asks whether all
 * the paths of a manifest are unchanged. */
struct file_reply dependencies_answer(struct arena *arena, const struct path_map *paths,
                                      const struct file_request *file_request);

struct difference {
    const struct dependency *then; /* The dependency as the manifest records it. */
    struct dependency now;
};
struct differences LIST_OF(struct difference);

struct comparison {
    struct differences differences;  /* Empty if the entry is what a compile would give now. */
    struct bytes fresher_stat_cache; /* Empty if the entry's stat cache is up to date. */
};

/* Compares a manifest with the files, and stops at `max` differences. Returns false only if memory
 * ran out. */
bool dependencies_compare(struct dependency_checker *checker, struct arena *arena,
                          const struct path_map *paths, const struct manifest *manifest,
                          struct bytes stat_cache, size_t max, struct comparison *comparison);

/* Completes the manifest of a tool that has run. The caller gives each dependency its path, and the
 * kind that it should have if it is a regular file. This function sets what is there now. It also
 * fills `files` and `stat_cache`, as a job result needs them. Returns false if a path could not be
 * examined. */
bool dependencies_record(struct arena *arena, const struct path_map *paths,
                         struct manifest *manifest, struct contents *files,
                         struct bytes *stat_cache);
