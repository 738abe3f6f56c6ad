/* Says which environment variables an entry may depend on and still leave the machine. A manifest
 * holds the hash of each variable that a tool read, and a short secret can be guessed from that. */
#pragma once

#include "proto/entry.h"

/* The name of an environment variable follows this, in the path of a PATH_VALUE. */
#define VALUE_VARIABLE ROOT_PREFIX "variable>/"

/* The loader and the C library read these without calling getenv. */
#define HIDDEN_VARIABLES                                                                           \
    "LD_PRELOAD", "LD_AUDIT", "LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", "LC_MESSAGES", "LC_NUMERIC"

/* Fails if the encoded manifest depends on the value of a variable that is neither a compiler's own
 * nor in `public_names`, the user's list of shell patterns. `name` names the entry in the error. */
bool manifest_check_variables(struct arena *arena, struct bytes manifest, const char *public_names,
                              const char *name, struct error *error);
