/* systemd, where it is the one that started the daemon. Its library is opened only then, so nobody
 * else needs to have it, or waits for it to load. */
#pragma once

#include "lib/base/error.h"

#include <stdint.h>

struct systemd {
    int socket;                     /* The one that it passed, or -1. */
    uint64_t watchdog_microseconds; /* 0: there is no watchdog. */
    int (*notify)(int unset, const char *state);
};

bool systemd_find(struct systemd *systemd, struct error *error);

/* "READY=1" and the like. Does nothing without systemd. */
void systemd_notify(const struct systemd *systemd, const char *state);
