/* A store or a bundle, opened behind the daemon's back. SQL may call flip(blob) to flip a bit. */
#pragma once

#include "lib/base/text.h"

/* Returns the first column of the first row, or else the rows changed. */
long long database_query(const char *path, const char *query);

/* Of the test's own store, having stopped its daemon. */
long long store_query(const char *query);

/* The file's bytes, and then each of its blobs as it is when unpacked. */
struct bytes database_content(const char *path);
