/* Precompiled headers, for a source whose leading includes this worker has compiled before.
 *
 * NVRTC would use one whose headers have changed. So each comes with a snapshot of every path that
 * it looked at, which the client confirms before each use, and which goes into the new entry's
 * manifest. They live in this process's memory, so they serve one user, and go when it does.
 *
 * Whatever could differ from an ordinary compile is left to one: any diagnostic, and any name that
 * NVRTC would have made from a symbol in the headers. Templates are not instantiated early, since
 * that changes the order of what is emitted. */
#pragma once

#include "daemon/worker/job.h"

/* True if it compiled the job. If not, the job's view is as good as new. */
bool pch_try(struct job *job);

/* After an ordinary compile that needed no remedy. */
void pch_note(struct job *job);

bool pch_is_held(void);
