/* Names the folders of a tool's call, so that another checkout or home folder has the same entry.
 *
 * - A ROOT_FIXED is shown to the tool under a fixed name, which the trace library redirects.
 * - The tool sees any other root's real path. The entry holds the root's name in its place, and
 *   depends on the real path only if that reached the output. tools/root_ties.h decides that.
 *
 * A path is named after the innermost ROOT_ARGUMENT that holds it, or else the innermost
 * ROOT_FALLBACK. No path is named after a ROOT_UNNAMED, but outputs are searched for it. */
#pragma once

#include "client/files/path_map.h"

/* What a manifest calls FIXED_FOLDER. */
#define ROOT_SOURCE ROOT_PREFIX "source>"
#define ROOT_HOME ROOT_PREFIX "home>"
#define ROOT_WORK ROOT_PREFIX "work>"
#define ROOT_TOOLCHAIN ROOT_PREFIX "toolchain>"

/* Returns true for the system's own folders and files, which every compiler finds by itself. */
bool path_is_systems(const char *path);

/* Returns true if a compiler would write the path with escapes, in a string or a depfile. */
bool path_needs_escapes(const char *path);

/* Adds a root for an absolute folder. Does nothing for a folder of the system's. */
void root_add(struct arena *arena, struct path_map *paths, const char *name, const char *folder,
              enum root_kind kind);

/* Adds a fixed root, for the folder that the user spells as `prefix`, which is "" or ends in a
 * slash. Returns the fixed name. */
const char *root_add_fixed(struct arena *arena, struct path_map *paths, const char *prefix);

/* Returns the root that the real path is named after, or NULL. */
const struct root *root_of_path(const struct path_map *paths, const char *path);

/* Returns a path that the tool used, as a manifest spells it. */
const char *path_name(struct arena *arena, const struct path_map *paths, const char *path);

enum mention {
    MENTION_PATH,   /* A whole path starts with the root. */
    MENTION_LIKELY, /* The root may also follow other letters, as in -Wl,-R/folder. */
    MENTION_ANY,    /* Likewise, and a ROOT_UNNAMED counts. */
};

/* Finds the next real root in the text, from `offset` on, and sets `offset` to its start. */
const struct root *root_mention_find(const struct path_map *paths, struct bytes text,
                                     enum mention mention, size_t *offset);

/* Returns the text with each real root's name in place of its path. A NUL follows the result. */
struct bytes roots_name(struct arena *arena, const struct path_map *paths, struct bytes text,
                        enum mention mention);
