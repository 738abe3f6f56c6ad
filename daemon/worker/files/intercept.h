/* This executable defines and exports the C library's functions that take a path, so the compiler
 * calls ours. Between start and stop, on every thread, they answer from a view and leave the disk
 * alone. Otherwise they are the C library's. */
#pragma once

#include "daemon/worker/files/vfs.h"

void intercept_start(struct vfs *vfs);
void intercept_stop(void);

#define PRECOMPILED_PATH ROOT_PREFIX "pch>/prefix.pch"

/* Until it is called with -1, that path is this descriptor, and the compiler may have the temporary
 * file that it then wants, in memory. */
void intercept_lend(int fd);
