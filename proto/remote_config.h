/* Builds a struct remote_config, which says how to reach the remote, from the settings and the
 * environment. */
#pragma once

#include "lib/config/settings.h"
#include "proto/messages.h"

/* The result borrows from the settings and the arena. Its address is empty if there is no
 * remote. */
struct remote_config remote_config_of(const struct settings *settings, struct arena *arena);
