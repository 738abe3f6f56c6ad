/* Compiles a hooked program: through the cache if kcache can reproduce the compile, and otherwise
 * with the NVRTC library. */
#pragma once

#include "hook/nvrtc/program.h"

/* The program must be in the state PROGRAM_FRESH, with its options set. Returns the nvrtcResult. */
int program_compile(struct hooked_program *program);

/* Prepares for a call of `function`, which only the NVRTC library can answer. If the cache served
 * the program, NVRTC now compiles it. Returns false if cached-only mode forbids that compile. */
bool program_fall_back(struct hooked_program *program, const char *function);
