/* Parses NVRTC's options, as far as kcache must understand them. A request is cached only if every
 * option is known not to use a file that kcache cannot track. The client makes that decision, and
 * the worker checks it again. */
#pragma once

#include "lib/cuda/option_table.h"

enum option_role {
    OPTION_UNKNOWN, /* The option may use a file that kcache cannot track. */
    OPTION_PLAIN,
    OPTION_ARCH,
    OPTION_INCLUDE,
    OPTION_PRE_INCLUDE,
    OPTION_DEBUG, /* The output contains real paths, which a debugger needs. */
    OPTION_LTO,   /* The output contains the working folder. */
    OPTION_PTXAS, /* The value holds options for ptxas. */
    OPTION_FRONT_END,
};

/* Like option_match, with the table of NVRTC's options. If the option's value is missing, or could
 * make the option use a file, the role is OPTION_UNKNOWN. */
struct option_use option_read(const struct texts *arguments, size_t index);

/* Returns the first option that has this role, or NULL. */
const char *options_find(const struct texts *arguments, enum option_role role);
