/* Works out why a request missed the cache, by comparing it with the most similar entry. The
 * comparison runs on a database thread.
 *
 * Only the client can see its files, so the client finds the differences in them, and names the
 * first in its submission. This module finds all other differences. */
#pragma once

#include "daemon/store/store.h"

/* Fills in the answer's reasons, of which there is at least one. Also sets the answer's nearest
 * entry, if any entry is similar. */
bool miss_reason_make(struct store *store, struct arena *arena, const struct scope *scope,
                      const struct submission *submission, const struct search *search,
                      struct answer *answer, struct error *error);

/* Returns the kind of the answer's first reason. */
const char *miss_reason_cause(const struct answer *answer);
