/* From settings to a remote tier. */
#pragma once

#include "lib/config/settings.h"
#include "proto/messages.h"

/* Borrows from the settings and the environment. Zeroed if there is no remote. */
struct remote_config remote_config_of(const struct settings *settings, struct arena *arena);
