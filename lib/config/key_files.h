/* Checks and reads the files that KCACHE_SIGNING_KEY and KCACHE_TRUSTED_KEYS name. It does not
 * parse them, because libkcache links no cryptography. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/error.h"

#define KEY_FILE_MAX_BYTES ((size_t)65536)

/* Fails if the private key's file is missing, or if other users may read it. */
bool signing_key_file_check(const char *path, struct error *error);

struct key_file {
    struct bytes text;
    uint64_t stamp; /* The key_file_stamp from before the file was read. */
};

/* Fails rather than give a private key, because the text is sent to a daemon. An empty path gives
 * no text. */
bool trusted_keys_file_read(struct arena *arena, const char *path, struct key_file *file,
                            struct error *error);

/* Returns a number that changes when the file does. It is 0 only for an empty path. */
uint64_t key_file_stamp(const char *path);
