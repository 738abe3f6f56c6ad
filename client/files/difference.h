/* Puts into words how a user's files differ from an entry's manifest. */
#pragma once

#include "client/files/dependencies.h"

/* Describes a difference as a reason for a miss. Returns the kind of reason, and a sentence that
 * uses the user's own paths. */
struct pair difference_explain(struct arena *arena, const struct path_map *paths,
                               const struct manifest *manifest,
                               const struct difference *difference);
