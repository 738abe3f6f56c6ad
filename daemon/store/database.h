/* Manages the files of a store's SQLite database: measuring, reopening and renaming them. Only code
 * in daemon/store/ uses this header. */
#pragma once

#include "daemon/store/sql.h"

/* Returns true if the store is open, and the files at its path are still the files that it
 * opened. */
bool store_is_current(const struct store *store);

/* Closes the first connection and its readers, and opens them all again. In between, a damaged
 * database is set aside, which means that its files are renamed. Call this on the first
 * connection's thread. */
void store_reopen(struct store *first);

/* Marks the damaged database in `health.damaged_path` as salvaged by renaming it. Then sets
 * `health.damaged_path` to the next damaged database, if there is one. */
void damaged_db_retire(struct store *store);

/* store_disk_bytes returns the total size of the database, its write-ahead log, the log's index and
 * the published answers. store_file_bytes returns the size of the one file with the suffix "",
 * "-wal" or "-shm". */
uint64_t store_disk_bytes(const struct store *store);
uint64_t store_file_bytes(const struct store *store, const char *suffix);
