/* Reads and changes the index of one request and architecture.
 *
 * Two machines may rewrite the same index at once, so each writes only if the index is still as it
 * read it. Some servers ignore that condition, so each machine also reads the index back, and tries
 * again if its entry is missing. */
#pragma once

#include "daemon/remote/object.h"
#include "daemon/remote/storage.h"

/* If the index is absent or damaged, this function fails and leaves `index` empty. */
bool index_get(struct storage *storage, struct arena *arena, const char *name, struct index *index,
               struct stored_object *object, struct error *error);

/* Puts the item first in the index. */
bool index_add(struct storage *storage, struct arena *arena, const char *name,
               const struct index_item *item, struct error *error);

/* Returns true unless the error is about one object alone, which is absent, damaged or untrusted.
 */
bool error_is_fatal(const struct error *error);

/* Returns a number for a `nonce`. */
uint64_t nonce_make(void);
