/* The table of commands, and the help and the man page that it makes. */
#pragma once

#include "client/cli/command.h"

struct verb {
    const char *name;
    int (*run)(struct command *command);
    const char *operands;
    size_t least, most;
    uint64_t flags;
    const char *summary;
    const char *help;
    const char *example;
};

/* Ends with a row whose name is NULL. */
extern const struct verb verbs[];

/* With those that every command takes. */
static inline uint64_t verb_flags(const struct verb *verb)
{
    return verb->flags | TAKES(SHARED) | TAKES(SET) | TAKES(JSON) | TAKES(HELP);
}

void overview_print(FILE *stream);
void help_print(FILE *stream, const struct verb *verb);
void manual_print(void);
