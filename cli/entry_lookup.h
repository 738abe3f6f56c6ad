/* Finds the cache entry that an ENTRY argument names: a key or its prefix, an @label, or a source
 * file. All results live in the command's arena. */
#pragma once

#include "cli/command.h"

#include <jansson.h>

struct entry {
    struct summary summary;

    /* entry_fetch fills in the remaining members. */
    struct request request; /* The request, without its source. */
    struct bytes source;
    struct manifest manifest;
    struct artifact artifact;
    uint64_t lacks;
    bool is_trusted; /* This machine made the entry, or a trusted key signed it as it is. */
};

/* Sets `arch` to the architecture that -a names, in NVRTC's spelling, or to "" without -a. Fails if
 * -a names several. */
bool arch_flag_parse(struct command *command, const char **arch, struct error *error);

/* As entry_select and entry_fetch together, for the architecture `arch`, which may be "". */
bool entry_load(struct command *command, const char *text, const char *arch, struct entry *entry,
                struct error *error);

/* Finds the entry that `text` names, for the architecture that -a names, if any. If there is no
 * such entry, the status is STATUS_NOT_CACHED. */
bool entry_select(struct command *command, const char *text, struct entry *entry,
                  struct error *error);
bool entry_fetch(struct command *command, struct entry *entry, struct error *error);

/* Copies the operands to `names`, and replaces each @glob with the labels that match it. */
bool operands_expand(struct command *command, struct texts *names, struct error *error);

/* Fetches a stored source or header by the hash of its content. */
bool input_fetch(struct command *command, struct hash hash, struct bytes *content,
                 struct error *error);

json_t *summary_json(const struct summary *summary);

/* Returns "here", "derived", "remote", "bundle" or "unknown". */
const char *arrival_name(uint64_t arrival);

/* Returns the first letters that tell a key from the others. */
const char *signer_abbreviate(struct arena *arena, const char *signer);
