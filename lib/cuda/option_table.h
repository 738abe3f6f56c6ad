/* Parses a command line's options by looking them up in a table. */
#pragma once

#include "lib/base/arena.h"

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

/* Appends to `list` the arguments that an option occupies, as the user spelled them. */
void option_copy(struct arena *arena, const struct texts *arguments, struct option_use use,
                 struct texts *list);
