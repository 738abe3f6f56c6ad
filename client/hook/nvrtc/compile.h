/* A program's compile: from the cache where kcache can reproduce it, and else by the real NVRTC. */
#pragma once

#include "client/hook/nvrtc/program.h"

/* For a fresh shadow, whose options are set. Returns the nvrtcResult. */
int program_compile(struct hooked_program *program);

/* The program calls `function`, which only the real NVRTC can answer. Compiles the real program if
 * that is owed. False in cached-only mode, where it may not be. */
bool program_fall_back(struct hooked_program *program, const char *function);
