/* Uses precompiled headers to speed up a source whose leading includes this worker has compiled
 * before.
 *
 * NVRTC would use a precompiled header even after its files have changed. So each precompiled
 * header has a snapshot of every path that its compile looked at. The client confirms the snapshot
 * before each use, and the snapshot's paths go into the new entry's manifest. Precompiled headers
 * live in this process's memory, so they serve one user, and are lost when the worker exits.
 *
 * The worker falls back to an ordinary compile whenever the result could differ. That happens if
 * there is any diagnostic, or any name that NVRTC would have made from a symbol in the headers.
 * Templates are not instantiated early, because that changes the order of the emitted code. */
#pragma once

#include "daemon/worker/job.h"

/* Returns true if it compiled the job with a precompiled header. Otherwise the job's vfs is
 * unchanged. */
bool pch_try(struct job *job);

/* Records the job's leading includes, so that a later job can precompile them. Call this after an
 * ordinary compile that needed no retry fix. */
void pch_record(struct job *job);

/* Returns true if this worker holds a precompiled header, or has recorded includes to
 * precompile. */
bool pch_is_held(void);
