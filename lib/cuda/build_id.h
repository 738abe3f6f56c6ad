/* Identifies a toolchain by the GNU build-ids of its libraries, joined by '+'. The ids are read
 * from the files, so a client learns the identity without loading the libraries. A worker verifies
 * the identity that the client sent. */
#pragma once

#include "lib/base/error.h"

#include <stddef.h>

#define BUILD_ID_MAX_BYTES ((size_t)32)

struct build_id {
    char text[2 * (2 * BUILD_ID_MAX_BYTES + 1)];
};

/* `first` and `second` are paths of libraries. `second` may be empty. */
bool build_id_read(const char *first, const char *second, struct build_id *id, struct error *error);
