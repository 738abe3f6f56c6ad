/* Builds, resolves and searches file paths. The caller never frees a result: any memory that a
 * result needs comes from the arena. */
#pragma once

#include "lib/base/arena.h"

/* Returns the path without its last component, or "." for a bare name. */
const char *path_folder(struct arena *arena, const char *path);

/* Returns an absolute path, without resolving symbolic links. */
const char *path_absolute(struct arena *arena, const char *path);

/* Returns an absolute path with every symbolic link resolved. If the path does not exist, returns
 * the same as path_absolute. */
const char *path_resolve(struct arena *arena, const char *path);

/* Removes empty and "." components, and lets each ".." cancel the name before it. The disk is not
 * consulted. NVRTC treats two paths as the same file if they are equal in this form. */
const char *path_normalize(struct arena *arena, const char *path);

/* Makes a path from a setting absolute, and expands a leading ~/. An empty path stays empty. */
const char *path_expand(struct arena *arena, const char *path);

/* Returns the folder in the XDG variable `variable`, or else $HOME/`name`. Returns NULL if neither
 * variable holds an absolute path. */
const char *path_of_user(struct arena *arena, const char *variable, const char *name);

/* Creates the folder and any missing parents. On failure, returns false with errno set. */
bool folders_make(const char *folder, unsigned mode);

/* Splits a list such as PATH at any of the separators, and drops the empty parts. */
struct texts text_split(struct arena *arena, const char *list, const char *separators);

/* These functions return the path of the executable called `name`, or NULL. executable_in looks in
 * one folder, and path_search takes the first match on PATH. */
const char *executable_in(struct arena *arena, const char *folder, const char *name);
const char *path_search(struct arena *arena, const char *name);

/* Returns PWD if that is another path to the working folder, whose real path is `folder`, and
 * otherwise NULL. A compiler records that path. */
const char *working_folder_alias(struct arena *arena, const char *folder);
