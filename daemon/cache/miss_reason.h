/* Says why a submission missed, by comparing it with the nearest entry. Runs on a lane.
 *
 * Differences in files are the client's to find, since only it can see them: it names the first in
 * its submission. Everything else is found here. */
#pragma once

#include "daemon/store/store.h"

/* Fills in the answer's reasons, at least one, and its nearest entry, if any is near. */
bool miss_reason_make(struct store *store, struct arena *arena, const struct scope *scope,
                      const struct submission *submission, const struct search *search,
                      struct answer *answer, struct error *error);

/* The kind of the first reason. */
const char *miss_reason_cause(const struct answer *answer);
