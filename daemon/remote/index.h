/* Fetches entries from a remote and publishes entries to it, using only the storage's get and put.
 *
 * Two machines may rewrite the same index at once, so each writes only if the index is still as it
 * read it. Some servers ignore that condition, so each machine also reads the index back, and tries
 * again if its entry is missing. */
#pragma once

#include "daemon/remote/storage.h"

/* Fetches the likeliest entry that the remote request does not rule out. If there is none, the
 * status is normally STATUS_NOT_FOUND. The status is STATUS_NOT_CACHED if only another toolchain's
 * entry exists, and STATUS_INVALID if an object was damaged. */
bool entry_fetch(struct storage *storage, struct arena *arena, const struct remote_request *message,
                 struct packed_entry *packed, struct error *error);

bool entry_publish(struct storage *storage, struct arena *arena,
                   const struct remote_request *message, struct error *error);
