/* The requests that a command line asks for: each file, for each architecture in turn. */
#pragma once

#include "client/cli/command.h"
#include "client/compile/batch.h"

#include <jansson.h>

struct items LIST_OF(struct item);

/* Returns an exit status, having reported any failure. */
int requests_make(struct command *command, struct items *items);
void requests_release(struct items *items);

/* What became of one. */
json_t *item_json(const struct item *item);

struct target {
    const char *arch;
    bool native;
};
struct targets LIST_OF(struct target);

/* The architectures that `names` spell, each once. "native" is those of the GPUs present. */
bool targets_resolve(struct arena *arena, const struct texts *names, struct targets *targets,
                     struct error *error);
