/* Fetches in parallel the entries that a run of `kcache exec` is likely to ask for in turn.
 *
 * At a run's first miss, the daemon reads the record that the last run of the same command left. A
 * fetched entry also leads to the record of the run that uploaded it. The entries that a record
 * names are checked and stored as any fetched entry is, and are then found by an ordinary search.
 *
 * A record is only a hint, so a run has an allowance of entries and bytes. The allowance grows only
 * as the run uses what was fetched ahead. */
#pragma once

#include "daemon/cache/remote/tier.h"

/* Call this for a submission that has missed. If its entry may be about to arrive, this takes the
 * request and returns true. `resume` gets the request back once that entry is stored, or has
 * failed. */
bool prefetch_await(struct peer_request *request, void (*resume)(struct peer_request *request));

/* Reads the record with this name too, unless the name is zero. */
void prefetch_follow(const struct peer *peer, struct hash name);

/* Returns true for the first hit on an entry that was fetched ahead for the peer's run. */
bool prefetch_note_hit(const struct peer *peer, struct hash key);
