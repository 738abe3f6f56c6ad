/* A toolchain's identity is the GNU build-id of each of its libraries, joined by '+'. It is read
 * from the files, so a client learns it without loading them, and a worker checks it. */
#pragma once

#include "lib/base/error.h"

#include <stddef.h>

#define BUILD_ID_MAX_BYTES ((size_t)32)

struct build_id {
    char text[2 * (2 * BUILD_ID_MAX_BYTES + 1)];
};

/* `second` may be empty. */
bool build_id_read(const char *first, const char *second, struct build_id *id, struct error *error);
