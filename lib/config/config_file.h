/* The config file: a `key = value` on each line, and comments. It is read here rather than by an
 * INI library because libkcache needs only libc, and `config set` must keep the other lines. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/error.h"

struct config_line {
    const char *text;        /* As it was written, without its end. */
    const char *key, *value; /* NULL for a comment or an empty line. */
};
struct config_lines LIST_OF(struct config_line);

/* KCACHE_CONFIG, or else the user's own. Empty if there is no telling. */
const char *config_path(struct arena *arena);

/* A file that does not exist has no lines. */
bool config_read(struct arena *arena, const char *path, struct config_lines *lines,
                 struct error *error);
bool config_parse(struct arena *arena, const char *path, struct bytes content,
                  struct config_lines *lines, struct error *error);
