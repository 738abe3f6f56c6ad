/* From settings to a remote tier. */
#pragma once

#include "proto/messages.h"
#include "proto/settings.h"

/* Borrows from the settings and the environment. Zeroed if there is no remote. */
struct site site_of(const struct settings *settings, struct arena *arena);
