/* Runs SQL directly on a store or a bundle, without the daemon. The SQL may call flip(blob), which
 * returns the blob with one bit flipped. */
#pragma once

#include "lib/base/text.h"

/* Returns the first column of the first row. If there is no row, returns how many rows changed. */
long long database_query(const char *path, const char *query);

/* Stops the test's daemon, and then runs database_query on the test's store. */
long long store_query(const char *query);

/* Returns the file's bytes, followed by each of its compressed blobs in decompressed form. */
struct bytes database_content(const char *path);
