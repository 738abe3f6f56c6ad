/* From what a person typed for ENTRY to the entry. Everything lives in the command's arena. */
#pragma once

#include "client/cli/command.h"

#include <jansson.h>

struct entry {
    struct summary summary;

    /* After entry_fetch. */
    struct request request; /* Without its source. */
    struct manifest manifest;
    struct artifact artifact;
    uint64_t lacks;
};

/* The one architecture that -a names, in NVRTC's spelling, or "". */
bool arch_selected(struct command *command, const char **arch, struct error *error);

/* Heeds -a. If there is no such entry, the status is STATUS_NOT_CACHED. */
bool entry_select(struct command *command, const char *text, struct entry *entry,
                  struct error *error);
bool entry_fetch(struct command *command, struct entry *entry, struct error *error);

/* A stored source or header. */
bool input_fetch(struct command *command, struct hash hash, struct bytes *content,
                 struct error *error);

json_t *summary_json(const struct summary *summary);
