/* Which of NVRTC's options matter to nvJitLink, and how nvJitLink spells them. */
#pragma once

#include "lib/base/arena.h"

#define RELOCATABLE_OPTION "--relocatable-device-code=true"

/* Whether the option is kept in a request to assemble, link or import. */
bool nvjitlink_option_applies(const char *option);

/* Appends nvJitLink's spelling of an option, which may be none or several options. */
void nvjitlink_option_translate(struct arena *arena, const char *option, bool has_lto,
                                struct texts *options);
