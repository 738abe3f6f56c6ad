/* systemd, where it is the one that started the daemon. Its library is opened only then, so nobody
 * else needs to have it, or waits for it to load. */
#pragma once

#include "lib/base/error.h"

#include <stdint.h>

struct manager {
    int socket;                     /* The one that it passed, or -1. */
    uint64_t watchdog_microseconds; /* 0: there is no watchdog. */
    int (*notify)(int unset, const char *state);
};

bool manager_find(struct manager *manager, struct error *error);

/* "READY=1" and the like. Does nothing without systemd. */
void manager_tell(const struct manager *manager, const char *state);
