/* Counts the calls of NVRTC's undocumented compile function, which cuDNN uses. Its parameters are
 * not published, so each call is passed on untouched. */
#pragma once

#include "hook/nvrtc/library.h"

#define PRIVATE_COMPILE "__nvrtcCPEx"

/* Returns the pointer to give a program in place of this library's PRIVATE_COMPILE. */
void *private_compile_for(const struct nvrtc_library *library);
