/* What people ask of the store: listing, moving, labelling, removing, checking and counting. */
#pragma once

#include "daemon/cache/request.h"

/* Takes over any call that is no other module's. It runs behind the latest bookkeeping, so it sees
 * every hit so far, and on another lane than hits, so it delays none. */
void inspection_begin(struct call *call);
