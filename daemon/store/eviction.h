/* How much room the store takes. */
#pragma once

#include "daemon/store/sql.h"

/* The database, its write-ahead log and the log's index. */
uint64_t store_disk_bytes(struct store *store);
