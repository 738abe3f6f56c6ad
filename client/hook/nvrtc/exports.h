/* The nvrtc functions that this library exports, for programs that link NVRTC, and what stands in
 * for a function that a program looks up with dlsym. */
#pragma once

#include "client/hook/nvrtc/library.h"

#define EXPORTED __attribute__((visibility("default")))

/* What to give a program in place of `function`, the one of this name in `library`. */
void *export_for(struct nvrtc_library *library, const char *name, void *function);
