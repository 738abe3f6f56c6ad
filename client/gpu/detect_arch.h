/* Which architecture "native" is.
 *
 * Only the driver knows, but a process that has started the driver cannot use CUDA in the children
 * that it forks. So unless the application has started it already, the question goes to another
 * process: the kcache command, with this flag and the application's environment. */
#pragma once

#include "client/client.h"

#define ARCH_PROBE_FLAG "--probe-gpu"

/* The compute capability of the current context's GPU, or else of the first. `deadline` may be 0.
 */
bool arch_detect(kcache_client *client, uint64_t deadline, unsigned *capability,
                 struct error *error);

/* The other process's side. Returns its exit status. */
int arch_probe_serve(void);
