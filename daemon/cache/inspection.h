/* What people ask of the store: listing, showing, labelling, removing and counting. */
#pragma once

#include "daemon/cache/call.h"

/* Takes over the call. It runs on the writer lane, behind the latest bookkeeping, so it sees every
 * hit so far and delays none. */
void inspection_begin(struct call *call);
