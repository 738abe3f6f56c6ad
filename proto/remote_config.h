/* Builds a struct remote_config, which says how to reach the remote, from the settings and the
 * environment. */
#pragma once

#include "lib/config/settings.h"
#include "proto/messages.h"

/* The result borrows from the settings and the arena. Its address is empty if there is no
 * remote. */
struct remote_config remote_config_of(const struct settings *settings, struct arena *arena);

/* Fails if the remote is a folder that every user may write to, or if its token would cross a
 * network in clear. */
bool remote_config_check(const struct remote_config *remote, struct arena *arena,
                         struct error *error);

/* Fails if every user may write to this file or folder of the remote. */
bool remote_path_check(const struct remote_config *remote, const char *path, struct error *error);

/* Returns true if the credentials come from a command or from a role, and so take time to get. */
bool remote_config_fetches_credentials(const struct remote_config *remote);
