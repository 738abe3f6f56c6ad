/* The one way that an entry leaves the store. Works inside the caller's transaction. */
#pragma once

#include "daemon/store/sql.h"

/* A tombstone remembers its fate, "evicted", "removed" or "damaged", to explain the next miss. */
void entry_delete(struct store *store, uint64_t id, const char *fate);
