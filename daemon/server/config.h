/* The daemon's settings, and all that follows from them. Made anew, whole, at each reload. */
#pragma once

#include "daemon/cache/cache.h"
#include "lib/config/settings.h"

enum mode {
    MODE_BY_HAND,
    MODE_SYSTEM,    /* By hand, for every user. */
    MODE_ON_DEMAND, /* Started by a client, who waits on STARTER_FD until it can connect. */
    MODE_PRIVATE,   /* Serves only the client on STARTER_FD, from memory or from a bundle. */
};

struct daemon_config {
    struct arena arena;
    struct settings settings;
    struct cache_config cache;
    struct inheritance inheritance;
    bool on_demand;
    struct numbers trusted; /* Uids. */

    /* For every client. A daemon that a client started has none: it must not matter which did. */
    struct texts seeds;
    struct remote_config remote;
};

/* Reads files, so it is not for the loop once that runs. NULL on failure. */
struct daemon_config *daemon_config_new(enum mode mode, const struct pairs *flags,
                                        struct error *error);
void daemon_config_free(struct daemon_config *config);

bool daemon_config_trusts(const struct daemon_config *config, uid_t user);

/* What a client is told of it. */
struct welcome daemon_config_welcome(const struct daemon_config *config, struct arena *arena);
