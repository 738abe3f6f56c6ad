/* Helpers for the public functions: they copy a caller's option struct in, and turn an internal
 * error into a kcache_error. */
#pragma once

#include "kcache.h"
#include "lib/base/error.h"

/* Copies a caller's struct, which may come from an older or a newer kcache.h, into the library's
 * own version of that struct. If `theirs` is NULL, every member gets its default. */
bool options_copy(void *ours, size_t our_size, const void *theirs, const char *name,
                  struct error *error);

/* These end a public function. Each returns the status, and sets `*out` unless `out` is NULL. */
kcache_status status_report(bool succeeded, const struct error *error, kcache_error **out);
kcache_status failure_report(const struct error *error, const char *log, kcache_error **out);

#define FAIL_NULL(error) FAIL(error, STATUS_INVALID, "%s was given NULL for an argument", __func__)
