/* Handles the programs that cuDNN creates with an undocumented function of NVRTC's. Its parameters
 * are not published, so kcache cannot know such a program, and NVRTC itself compiles it. NVRTC then
 * uses the driver's cache, which hook/driver serves. */
#pragma once

#include "hook/nvrtc/library.h"

#define PRIVATE_CREATE "__nvrtcCPEx"

/* Returns the pointer to give a program in place of this library's PRIVATE_CREATE. */
void *private_create_for(const struct nvrtc_library *library);

/* Calls nvrtcCompileProgram for a program that the hook does not know. */
int private_program_compile(const struct nvrtc_library *library, const word arguments[6]);
