/* Gets the credentials that sign S3 requests, from AWS's environment variables or from the output
 * of a command. Any thread may call credentials_get. */
#pragma once

#include "proto/messages.h"

struct credentials {
    const char *id, *secret, *token; /* All empty for a public bucket. */
    unsigned generation;             /* Goes up each time that the command is run. */
};

/* Copies the credentials into the arena. The command is run again if its credentials are about to
 * expire, or if their generation equals `refused`. Pass 0 unless the server has refused a
 * generation. */
bool credentials_get(const struct remote_config *remote, struct arena *arena, unsigned refused,
                     struct credentials *credentials, struct error *error);
