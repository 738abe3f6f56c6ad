/* What a worker gives up before it reads a client's code, in case that code takes it over.
 * None of it can be undone. */
#pragma once

#include "proto/messages.h"

/* Once the toolchain is loaded; later calls do nothing. Afterwards nothing can be run, signalled or
 * connected to. Unless the submission is to see the real disk, no file can be opened but the
 * toolchain's, and where the kernel has no Landlock not even those. */
void sandbox_apply(const struct submission *submission);

/* What is in force, as words. */
const char *sandbox_describe(struct arena *arena);
