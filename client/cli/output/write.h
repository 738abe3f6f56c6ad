/* Writing one part of an entry to a file, or to stdout. */
#pragma once

#include "client/cli/command.h"

enum part {
    PART_CUBIN,
    PART_PTX,
    PART_LTOIR,
    PART_SASS,
    PART_SOURCE,
    PART_LOG,
    PART_ANY_CODE, /* The first of the three kinds of code that the entry has. */
};

/* From --emit, or else from OUT's extension. Parts after `last` are refused. Returns an exit
 * status, having reported any failure. */
int part_choose(const struct command *command, enum part last, enum part *part);

/* Code, for one of the first three parts or PART_ANY_CODE. Fails if the image has none such. */
bool part_code(const struct artifact *artifact, const struct image *image, enum part part,
               struct bytes *code, struct error *error);

/* OUT with {name} (the name, without folder or extension), {arch} and {label} filled in. "-" is
 * stdout. `label` may be NULL. */
const char *emit_path(struct command *command, const char *name, const char *arch,
                      const char *label);

/* A file appears whole or not at all. A terminal gets only text, and only what is safe to show. */
bool emit_write(struct command *command, const char *path, struct bytes content,
                struct error *error);
