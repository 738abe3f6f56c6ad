/* Fetching and publishing entries, with nothing but get and put.
 *
 * Two machines may rewrite one index at once, and one of them lose. Each reads the index back and
 * tries again. A loss that even this misses costs one more compile, whose upload mends it. */
#pragma once

#include "daemon/remote/storage.h"

/* The likeliest entry that the errand does not rule out. If there is none: STATUS_NOT_FOUND,
 * STATUS_NOT_CACHED if only another toolchain's is there, or STATUS_INVALID if an object was
 * garbage. */
bool entry_fetch(struct storage *storage, struct arena *arena, const struct remote_request *message,
                 struct packed_entry *packed, struct error *error);

bool entry_publish(struct storage *storage, struct arena *arena,
                   const struct remote_request *message, struct error *error);
