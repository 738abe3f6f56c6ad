/* The requests that a command line asks for: each file, for each architecture in turn. */
#pragma once

#include "client/cli/command.h"
#include "client/compile/batch.h"

#include <jansson.h>

struct pending_requests LIST_OF(struct pending_request);

/* Returns an exit status, having reported any failure. */
int requests_make(struct command *command, struct pending_requests *items);
void requests_release(struct pending_requests *items);

/* What became of one. */
json_t *request_json(const struct pending_request *pending);

struct target {
    const char *arch;
    bool native;
};
struct targets LIST_OF(struct target);

/* The architectures that `names` spell, each once. "native" is those of the GPUs present. */
bool targets_resolve(struct arena *arena, const struct texts *names, struct targets *targets,
                     struct error *error);
