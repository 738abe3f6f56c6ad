/* NVRTC's options, as far as kcache must understand them. Only a request whose options are all
 * known to touch no file behind our back is cached; the client decides, and the worker insists. */
#pragma once

#include "lib/base/arena.h"

enum option_role {
    OPTION_UNKNOWN, /* It may touch a file. */
    OPTION_PLAIN,
    OPTION_ARCH,
    OPTION_INCLUDE,
    OPTION_PRE_INCLUDE,
    OPTION_DEBUG, /* Real paths reach the output, and a debugger needs them. */
    OPTION_LTO,   /* The working folder reaches the output. */
    OPTION_PTXAS, /* Its value is options for ptxas. */
    OPTION_FRONT_END,
};

enum option_value {
    VALUE_NONE,
    VALUE_NEEDED,   /* -name=value, or the next argument. */
    VALUE_ATTACHED, /* Also -Nvalue. */
};

struct option_row {
    const char *long_name;  /* After two dashes. */
    const char *short_name; /* After one. */
    enum option_value value;
    int role;
};

struct option_use {
    const struct option_row *row; /* NULL if no row matches. */
    int role;                     /* 0 if no row matches. */
    const char *value;            /* NULL if it has none. */
    size_t first, count;          /* The arguments that it takes up. */
};

/* Reads the option at `index` by any table that ends with a zeroed row. */
struct option_use option_match(const struct option_row *table, const struct texts *arguments,
                               size_t index);

/* The same by NVRTC's table. Where the value makes it unsafe, the role is OPTION_UNKNOWN. */
struct option_use option_read(const struct texts *arguments, size_t index);

/* Appends the arguments that an option takes up, as they were spelled. */
void option_copy(struct arena *arena, const struct texts *arguments, struct option_use use,
                 struct texts *list);

/* The first option with this role, or NULL. */
const char *options_find(const struct texts *arguments, enum option_role role);
