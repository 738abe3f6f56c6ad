/* The database's files, for the rest of the store. */
#pragma once

#include "daemon/store/sql.h"

/* Whether the files at its path are still the ones that it has open. */
bool store_is_current(const struct store *store);

/* Closes the first connection and its twins, sets the files aside if they are damaged, and opens
 * them all again. */
void store_reopen(struct store *first);

/* Marks the store that was set aside as dealt with. */
void damaged_db_retire(struct store *store);

/* The database, its write-ahead log and the log's index; or with a suffix, one of them. */
uint64_t store_disk_bytes(const struct store *store);
uint64_t store_file_bytes(const struct store *store, const char *suffix);
