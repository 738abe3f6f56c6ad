/* Loads the daemon's settings, and what is derived from them, such as its compilers and trusted
 * users. Each reload makes a whole new config. */
#pragma once

#include "daemon/cache/cache.h"
#include "lib/config/settings.h"

enum mode {
    MODE_FOREGROUND,
    MODE_SYSTEM,    /* Started by hand or by systemd, and serves every user. */
    MODE_ON_DEMAND, /* Started by a client, which waits on STARTER_FD until it can connect. */
    MODE_PRIVATE,   /* Serves only the client on STARTER_FD, from memory or from a bundle. */
};

struct daemon_config {
    struct arena arena;
    struct settings settings;
    struct cache_config cache;
    struct inheritance inheritance;
    bool on_demand;
    struct numbers trusted; /* The uids that may change shared entries. */

    /* This remote applies to every client. A daemon that a client started has no remote and no
     * seeds, because its behaviour must not depend on which client started it. */
    struct remote_config remote;
    const char *trusted_keys; /* Likewise. It is a path, or empty. */
};

/* Returns NULL on failure. This function reads files, so do not call it on the event loop once the
 * loop is running. */
struct daemon_config *daemon_config_new(enum mode mode, const struct pairs *flags,
                                        struct error *error);
void daemon_config_free(struct daemon_config *config);

bool daemon_config_trusts(const struct daemon_config *config, uid_t user);

/* Returns the WELCOME message, which describes the config to a client. */
struct welcome daemon_config_welcome(const struct daemon_config *config, struct arena *arena);
