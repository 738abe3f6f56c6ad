/* KCACHE_LOG: one line for each request's outcome, and its reason. */
#pragma once

#include "client/compile/request.h"

/* Does nothing unless the client has a log. A log that cannot be written fails no request. */
void journal_write(const kcache_client *client, const struct item *item);

/* For a compile that `kcache exec` left to the program's own NVRTC. */
void journal_write_bypass(const kcache_client *client, const char *title, struct pair reason);

/* "compiled", "hit", "joined", "seed", "remote" or "failed". */
const char *item_outcome_name(const struct item *item);
