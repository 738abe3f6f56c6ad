/* Gets the temporary credentials of a job's role, from where the platform's variables say: a web
 * identity on EKS, or the container's agent on ECS and EKS. No address is tried unless a variable
 * names it, so the metadata service of an instance is never asked. */
#pragma once

#include "daemon/remote/aws_keys.h"

/* Returns true if the variables name a role. */
bool role_is_named(void);

/* The credentials live in the arena. `expiration` is an RFC 3339 time, or empty. */
bool role_assume(struct arena *arena, struct credentials *credentials, const char **expiration,
                 struct error *error);

/* Returns the URL of the container's agent, or NULL if no variable names one. */
const char *role_agent_url(struct arena *arena);

const char *aws_region(void);

/* Returns the URL of a service, with a scheme and with no final slash. `named` is the user's own
 * address for the service, or NULL. */
const char *aws_endpoint(struct arena *arena, const char *service, const char *named);
