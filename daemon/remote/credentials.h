/* What S3 requests are signed with: AWS's variables, or what a command prints. Any thread. */
#pragma once

#include "proto/messages.h"

struct credentials {
    const char *id, *secret, *token; /* All empty for a public bucket. */
    unsigned generation;             /* Goes up each time that the command is run. */
};

/* A copy, in the arena. The command is run again if what it gave is about to expire, or if that is
 * the edition `refused`. */
bool credentials_get(const struct remote_config *remote, struct arena *arena, unsigned refused,
                     struct credentials *credentials, struct error *error);
