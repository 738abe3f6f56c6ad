/* Finds the architecture of the local GPU, for requests that ask for "native" or name no
 * architecture.
 *
 * Only the driver knows the architecture, but a process that has started the driver cannot use CUDA
 * in the children that it forks. So unless the application has started the driver already, a probe
 * process asks the driver. The probe is the kcache command, run with ARCH_PROBE_FLAG and the
 * application's environment. */
#pragma once

#include "client/client.h"

#define ARCH_PROBE_FLAG "--probe-gpu"

/* Gets the compute capability of the current context's GPU, or else of the first GPU. `deadline`
 * may be 0. */
bool arch_detect(kcache_client *client, uint64_t deadline, unsigned *capability,
                 struct error *error);

/* The main function of the probe process. Returns the exit status. */
int arch_probe_serve(void);
