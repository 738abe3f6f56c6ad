/* Paths. Results live in the arena. */
#pragma once

#include "proto/arena.h"

/* All but the last component: "." for a bare name. */
const char *path_folder(struct arena *arena, const char *path);

/* From the root, links and all. */
const char *path_absolute(struct arena *arena, const char *path);

/* From the root and through every link, or as far as path_absolute if it does not exist. */
const char *path_resolve(struct arena *arena, const char *path);

/* A path from a setting: absolute, with a leading ~/ expanded. Empty stays empty. */
const char *path_expand(struct arena *arena, const char *path);
