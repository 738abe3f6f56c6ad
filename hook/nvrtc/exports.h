/* Defines the hook's replacements for NVRTC's functions. A program that links NVRTC finds them as
 * exports, and a program that calls dlsym gets them from export_for. */
#pragma once

#include "hook/nvrtc/library.h"

/* Returns the pointer to give a program in place of `function`, which is the symbol `name` in
 * `library`. */
void *export_for(struct nvrtc_library *library, const char *name, void *function);
