/* The paths that the compiler sees, and the real ones that they stand for.
 *
 * A rewritten request names its folders by fixed names, so that it is the same request wherever the
 * project lies. Relative paths are in the source's folder, and each other folder is a root. */
#pragma once

#include "proto/packed_entry.h"

struct root {
    const char *name;
    struct texts folders; /* A path is in the first that has it. */
};

/* Stands in for the user's disk: what an earlier compile found there. */
struct recording {
    const struct packed_entry *packed;
    struct unpacked_entry parts;
    const struct toolchain *toolchain; /* The one that made it, or NULL for the client's. */
};

struct path_map {
    const char *base; /* Put before a relative path: "", or a folder and a slash. */
    struct root_list LIST_OF(struct root) list;
    bool has_fixed_names; /* The compiler was not given the real ones. */
    bool checks_content;  /* Every file is read, whatever its status says. */
    bool drop_marks;      /* Files lose their byte-order marks. */
    bool trusts_toolkit;  /* Its headers are not checked, since the entry is another toolchain's. */
    const struct recording *recording;
};

/* Adds a root that stands for one folder or file, and returns its name. */
const char *path_map_add(struct arena *arena, struct path_map *paths, const char *name,
                         const char *real);

/* The root that the path is under, and the rest of it from the slash on; or NULL. */
const struct root *path_map_find(const struct path_map *paths, const char *path, const char **rest);

/* The path as the user would write it. */
const char *path_map_show(struct arena *arena, const struct path_map *paths, const char *path);

/* A compiler's log with the user's own paths in it. `program` is the name that the compiler had for
 * the source. */
const char *path_map_map_log(struct arena *arena, const struct path_map *paths, const char *program,
                             const struct manifest *manifest, const char *log);
