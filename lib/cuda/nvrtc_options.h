/* Parses NVRTC's options, as far as kcache must understand them. A request is cached only if every
 * option is known not to use a file that kcache cannot track. The client makes that decision, and
 * the worker checks it again. */
#pragma once

#include "lib/base/arena.h"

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

enum option_value {
    VALUE_NONE,
    VALUE_NEEDED,   /* The value follows '=', or is the next argument. */
    VALUE_ATTACHED, /* Like VALUE_NEEDED, but the value may also be attached, as in -Ifolder. */
};

struct option_row {
    const char *long_name;  /* The name after two dashes. */
    const char *short_name; /* The name after one dash. */
    enum option_value value;
    int role;
};

struct option_use {
    const struct option_row *row; /* NULL if no row matches. */
    int role;                     /* 0 if no row matches. */
    const char *value;            /* NULL if the option has no value. */
    size_t first, count;          /* The range of arguments that the option occupies. */
};

static inline bool option_lacks_value(struct option_use use)
{
    return use.row && use.row->value != VALUE_NONE && !use.value;
}

/* Parses the option at `index` by looking it up in `table`, which ends with a zeroed row. */
struct option_use option_match(const struct option_row *table, const struct texts *arguments,
                               size_t index);

/* Like option_match, with the table of NVRTC's options. If the option's value is missing, or could
 * make the option use a file, the role is OPTION_UNKNOWN. */
struct option_use option_read(const struct texts *arguments, size_t index);

/* Appends to `list` the arguments that an option occupies, as the user spelled them. */
void option_copy(struct arena *arena, const struct texts *arguments, struct option_use use,
                 struct texts *list);

/* Returns the first option that has this role, or NULL. */
const char *options_find(const struct texts *arguments, enum option_role role);
