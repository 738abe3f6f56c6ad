/* Paths. Results live in the arena. */
#pragma once

#include "lib/base/arena.h"

/* All but the last component: "." for a bare name. */
const char *path_folder(struct arena *arena, const char *path);

/* From the root, links and all. */
const char *path_absolute(struct arena *arena, const char *path);

/* From the root and through every link, or as far as path_absolute if it does not exist. */
const char *path_resolve(struct arena *arena, const char *path);

/* The path with no empty or "." components, and with each ".." cancelling the name before it. It
 * does not look at the disk. NVRTC takes two paths for one file if they are equal in this form. */
const char *path_normalize(struct arena *arena, const char *path);

/* A path from a setting: absolute, with a leading ~/ expanded. Empty stays empty. */
const char *path_expand(struct arena *arena, const char *path);

/* The folder in an XDG variable, or else `name` in HOME. NULL if neither is set. */
const char *path_of_user(struct arena *arena, const char *variable, const char *name);

/* Makes the folder and those above it. False, with errno set, if the last cannot be had. */
bool folders_make(const char *folder, unsigned mode);

/* The parts of a list such as PATH, without the empty ones. */
struct texts text_split(struct arena *arena, const char *list, const char *separators);

/* The executable of this name in a folder, or the first on PATH; or NULL. */
const char *executable_in(struct arena *arena, const char *folder, const char *name);
const char *path_search(struct arena *arena, const char *name);
