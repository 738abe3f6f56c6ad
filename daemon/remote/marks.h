/* An index holds a mark for each file of each entry's manifest. A mark is eight bytes, with a short
 * hash of the file's path and one of its content. So a reader can tell which of a thousand
 * revisions suits a client without fetching any. A wrong mark costs a fetch or a miss, because the
 * client still checks the manifest. */
#pragma once

#include "proto/match.h"

struct bytes marks_make(struct arena *arena, const struct manifest *manifest);

/* What a client's rejections have shown of its files. The lists are sorted. */
struct known_files {
    struct numbers seen;   /* The marks of the files that differed from some entry's. */
    struct numbers absent; /* The marks, with no content, of paths that have no file. */
    /* The marks of the rejected entries. Most of those files did not differ. */
    struct numbers likely;
};

/* `rejected` has the marks of those rejected entries that the index lists. */
struct known_files known_files_make(struct arena *arena, const struct search_criteria *wanted,
                                    const struct contents *rejected);

/* Returns how many of the entry's files the client is not likely to have, or SIZE_MAX if the client
 * is known to have another file at one of the paths. */
size_t marks_distance(struct bytes marks, const struct known_files *known);
