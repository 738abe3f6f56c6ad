/* Finds and parses the config file, which holds `key = value` lines and comments. No INI library is
 * used, because libkcache needs only libc, and `kcache config set` must preserve the other
 * lines. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/error.h"

#define CONFIG_VARIABLE "KCACHE_CONFIG"

struct config_line {
    const char *text;        /* The line as it was written, without the line end. */
    const char *key, *value; /* NULL for a comment or an empty line. */
};
struct config_lines LIST_OF(struct config_line);

/* Returns KCACHE_CONFIG, or else the path of the user's default config file. Returns "" if the
 * environment names no config folder or home folder. */
const char *config_path(struct arena *arena);

/* A file that does not exist is treated as empty. */
bool config_read(struct arena *arena, const char *path, struct config_lines *lines,
                 struct error *error);
bool config_parse(struct arena *arena, const char *path, struct bytes content,
                  struct config_lines *lines, struct error *error);
