/* Translates NVRTC's options into nvJitLink's options. */
#pragma once

#include "lib/base/arena.h"

#define RELOCATABLE_OPTION "--relocatable-device-code=true"

/* Returns true if the option is kept in a request to assemble, link or import. */
bool nvjitlink_option_applies(const char *option);

/* Appends the nvJitLink options that correspond to one NVRTC option. There may be none or
 * several. */
void nvjitlink_option_translate(struct arena *arena, const char *option, bool has_lto,
                                struct texts *options);

/* Returns true if this option of nvlink changes only its messages. */
bool nvlink_option_only_prints(const char *option);
