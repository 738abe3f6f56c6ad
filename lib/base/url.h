/* Tells whether a secret may be sent to a URL. */
#pragma once

#include "lib/base/arena.h"

/* Returns the host, without a port or brackets. */
const char *url_host(struct arena *arena, const char *url);

bool url_is_https(const char *url);
bool url_is_loopback(struct arena *arena, const char *url);
