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

struct policy {
    struct arena arena;
    struct settings settings;
    struct cache_policy cache;
    struct inheritance inheritance;
    bool on_demand;
    struct numbers trusted; /* Uids. */

    /* For every client. A daemon that a client started has none: it must not matter which did. */
    struct texts seeds;
    struct site site;
};

/* Reads files, so it is not for the loop once that runs. NULL on failure. */
struct policy *policy_new(enum mode mode, const struct pairs *flags, struct error *error);
void policy_free(struct policy *policy);

bool policy_trusts(const struct policy *policy, uid_t user);

/* What a client is told of it. */
struct welcome policy_welcome(const struct policy *policy, struct arena *arena);
