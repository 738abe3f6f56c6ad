/* Recognises a mistyped name of a setting that forbids something. Such a name cannot be passed over
 * as another unknown name is, because the user would believe that the setting holds. */
#pragma once

#include "lib/base/arena.h"

/* These functions return the one of `keys` that an unknown key of the config file, or an unknown
 * environment variable, was probably meant to be. They return NULL if there is none. */
const char *key_misspells(struct arena *arena, const char *key, const struct texts *keys);
const char *variable_misspells(struct arena *arena, const char *variable, const struct texts *keys);
