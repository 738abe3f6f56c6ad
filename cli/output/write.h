/* Writes one part of an entry, such as its cubin or its log, to a file or to stdout. */
#pragma once

#include "cli/command.h"

enum part {
    PART_CUBIN,
    PART_PTX,
    PART_LTOIR,
    PART_FATBIN,
    PART_SASS,
    PART_SOURCE,
    PART_LOG,
    PART_OUTPUT,   /* Any other name, which only an entry with named outputs can have. */
    PART_ANY_CODE, /* The first of cubin, PTX and LTO IR that the entry has. */
};

/* Chooses the part that --emit names, or else the part that the extension of -o suggests. --emit
 * may not name a part after `last`. Prints any error, and returns an exit status. */
int part_choose(const struct command *command, enum part last, enum part *part);

/* Warns if -o names a host object, which only nvcc makes. */
void output_name_warn(const struct command *command);

/* Returns the tool's output that --emit names, or else the output that the extension of -o names.
 * Returns NULL if the artifact has no such output. */
const struct tool_output *output_choose(const struct command *command,
                                        const struct artifact *artifact);

/* Gets an image's code, or a tool's. `part` is not PART_FATBIN, PART_SASS, PART_SOURCE or PART_LOG.
 * Fails if the entry has no such part. */
bool part_code(const struct artifact *artifact, const struct image *image, enum part part,
               struct bytes *code, struct error *error);

/* Returns the value of -o with {name}, {arch} and {label} filled in. {name} is `name` without its
 * folder and extension. The result "-" means stdout. `label` may be NULL. */
const char *output_path_expand(struct command *command, const char *name, const char *arch,
                               const char *label);

/* Writes `content` to `path`, or to stdout for "-". A regular file appears whole or not at all. A
 * terminal gets only text, and only the characters that are safe to show. */
bool output_write(struct command *command, const char *path, struct bytes content,
                  struct error *error);
