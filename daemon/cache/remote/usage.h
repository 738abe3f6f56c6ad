/* Tells the remote which entries are in use. A list of uses keeps them from `kcache remote gc`, and
 * the record of a run lets another machine fetch them ahead (prefetch.h). Neither is needed for a
 * hit, so a write that fails is made again only at the next use. */
#pragma once

#include "daemon/cache/remote/tier.h"

/* Notes that an entry has been fetched. Uses are written together, a moment later. */
void usage_note(struct tier *tier, const struct packed_entry *packed);

/* Writes the uses that have been noted, without further delay. */
void usage_flush(struct tiers *tiers);

/* Handles RUN_REPORT, and takes ownership of the request. */
void run_report_begin(struct peer_request *request);
