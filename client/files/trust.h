/* Decides how far a dependency is checked where this machine lacks the toolchain that made the
 * entry. Only the toolchain itself is then taken on trust. */
#pragma once

#include "client/files/path_map.h"

enum check {
    CHECK_ALWAYS,
    CHECK_IF_PRESENT, /* The path may be absent, because it comes with the toolchain. */
    CHECK_NEVER,
};

/* Returns the check for each of the manifest's dependencies, or NULL if memory ran out. */
enum check *checks_choose(struct arena *arena, const struct path_map *paths,
                          const struct manifest *manifest);
