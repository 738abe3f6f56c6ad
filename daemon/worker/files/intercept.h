/* Intercepts the compiler's file access, by defining and exporting the C library's functions that
 * take a path. Between intercept_start and intercept_stop, on every thread, those functions answer
 * from a vfs and do not touch the disk. At other times they behave like the C library's. */
#pragma once

#include "daemon/worker/files/vfs.h"

void intercept_start(struct vfs *vfs);
void intercept_stop(void);

#define PRECOMPILED_PATH ROOT_PREFIX "pch>/prefix.pch"

/* Makes PRECOMPILED_PATH refer to the descriptor `fd`, until this function is called with -1.
 * Meanwhile the compiler may also create the temporary file that it needs for a precompiled header.
 * That file is kept in memory. The caller still owns `fd`. */
void intercept_set_pch_fd(int fd);
