/* Makes, reopens and frees a store's connections, and keeps the published answers in step with
 * that. Only code in daemon/store/ uses this header. */
#pragma once

#include "daemon/store/database.h"

/* Closes the first connection and its readers, and opens them all again. In between, a damaged
 * database is set aside. Call this on the first connection's thread. */
void store_reopen(struct store *first);

/* Returns the size of the database's files and the published answers. */
uint64_t store_disk_bytes(const struct store *store);
