/* The table of `kcache` commands, and the functions that print the help and the man page from that
 * table. */
#pragma once

#include "cli/command.h"

struct command_info {
    const char *name;
    int (*run)(struct command *command); /* NULL for a tool, which cli/launcher.c runs. */
    const char *operands;
    size_t min, max; /* How many operands the command takes. */
    uint64_t flags;
    const char *summary;
    const char *help;
    const char *example;
};

/* The table ends with a row whose name is NULL. */
extern const struct command_info command_table[];

/* Returns the command's own flags together with the flags that every command takes. */
static inline uint64_t command_info_flags(const struct command_info *info)
{
    return info->flags | TAKES(SHARED) | TAKES(SET) | TAKES(JSON) | TAKES(HELP);
}

void overview_print(FILE *stream);
void help_print(FILE *stream, const struct command_info *info);
void manual_print(void);
