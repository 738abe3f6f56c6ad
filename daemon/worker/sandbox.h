/* Drops a worker's privileges before the worker reads a client's code, in case that code takes over
 * the process. The sandbox cannot be undone. */
#pragma once

#include "proto/messages.h"

/* Call this after the toolchain is loaded. Later calls do nothing. Afterwards the worker cannot run
 * programs, signal other processes or open connections. Unless the submission uses the real disk,
 * the worker can open only the toolchain's files. If the kernel has no Landlock, the worker cannot
 * open those files either. */
void sandbox_apply(const struct submission *submission);

/* Returns a list of the restrictions that are in force, for people to read. */
const char *sandbox_describe(struct arena *arena);
