/* Where the public interface meets the inside: option structs come in, and errors go out. */
#pragma once

#include "kcache.h"
#include "lib/base/error.h"

/* Copies a caller's struct, from an older or a newer header, into ours. NULL is all defaults. */
bool options_copy(void *ours, size_t our_size, const void *theirs, const char *name,
                  struct error *error);

/* The end of a public function: gives the status, and the error object if one is wanted. */
kcache_status status_report(bool succeeded, const struct error *error, kcache_error **out);
kcache_status failure_report(const struct error *error, const char *log, kcache_error **out);

#define FAIL_NULL(error) FAIL(error, STATUS_INVALID, "%s was given NULL for an argument", __func__)
