/* Gets the credentials that sign S3 requests: from the user's command, or else from AWS's variables
 * for keys, or else from the job's role. Any thread may call credentials_get. */
#pragma once

#include "daemon/remote/aws_keys.h"
#include "proto/messages.h"

/* Copies the credentials into the arena. They are fetched again if they are about to
 * expire, or if their generation equals `refused`. Pass 0 unless the server has refused a
 * generation. */
bool credentials_get(const struct remote_config *remote, struct arena *arena, unsigned refused,
                     struct credentials *credentials, struct error *error);
