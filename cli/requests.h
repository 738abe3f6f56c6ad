/* Builds the requests that a command line asks for: one for each file and each architecture. */
#pragma once

#include "cli/command.h"
#include "client/request/batch.h"

#include <jansson.h>

struct pending_requests LIST_OF(struct pending_request);

/* The requests are ordered by file, and then by architecture. Prints any error, and returns an exit
 * status. */
int requests_make(struct command *command, struct pending_requests *requests);
void requests_release(struct pending_requests *requests);

/* Describes the outcome of a finished request. */
json_t *request_json(const struct pending_request *pending);

struct target {
    const char *arch;
    bool native;
};
struct targets LIST_OF(struct target);

/* Parses architecture names, and drops duplicates. "native" stands for the architectures of all the
 * GPUs that are present. */
bool targets_resolve(struct arena *arena, const struct texts *names, struct targets *targets,
                     struct error *error);

/* The same for a command that selects stored entries, so it also takes words such as ARCH_HOST. */
bool filter_targets_resolve(struct arena *arena, const struct texts *names, struct targets *targets,
                            struct error *error);
