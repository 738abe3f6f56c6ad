/* Opens, closes, measures and renames the files of a store's SQLite database. Only code
 * in daemon/store/ uses this header. */
#pragma once

#include "daemon/store/sql.h"

/* Returns true if the store is open, and the files at its path are still the files that it
 * opened. */
bool store_is_current(const struct store *store);

/* If opening fails, `store->closed` says why. cache_database_open first sets a damaged database
 * aside, which means that its files are renamed, and returns true if it did. */
void database_open(struct store *store);
bool cache_database_open(struct store *store);

/* The second function writes nothing to the files, which may belong to a newer release or be
 * evidence of damage. */
void database_close(struct store *store);
void database_close_untouched(struct store *store);

/* If SQLite has refused a statement, the first connection checks whether the schema is damaged. */
void schema_check_if_doubted(struct store *store);

/* Marks the damaged database in `health.damaged_path` as salvaged by renaming it. Then sets
 * `health.damaged_path` to the next damaged database, if there is one. */
void damaged_db_retire(struct store *store);

/* database_bytes returns the total size of the database, its write-ahead log and the log's index.
 * store_file_bytes returns the size of the one file with the suffix "", "-wal" or "-shm". */
uint64_t database_bytes(const struct store *store);
uint64_t store_file_bytes(const struct store *store, const char *suffix);
