/* A client: its settings, which never change, and what it has learnt and opened since.
 *
 * One lock guards the changing part of every client. It is held only briefly, and across fork. */
#pragma once

#include "client/api.h"
#include "client/log.h"
#include "lib/base/wait.h"
#include "lib/config/settings.h"
#include "lib/cuda/toolchain.h"
#include "proto/remote_config.h"

#define OWN_MOUNTS_TEXT "a private daemon serves the seeds and the remote"

struct kcache_client {
    struct arena arena;
    struct settings settings;
    struct remote_config remote;
    const char *daemon; /* Empty: find it. */
    bool is_private;
    int (*cancelled)(void *context);
    void *context;

    struct connection *idle;      /* Each call takes one for itself. */
    struct toolchain *toolchains; /* Newest first. Older ones may still be in use. */
    unsigned first_gpu;           /* Its compute capability, or 0 if not asked yet. */
    _Atomic uint64_t hung_until;  /* The shared daemon is not tried again before this time. */
    _Atomic bool skips_system;    /* The system's daemon is of no use to it. */
    _Atomic bool has_warned;      /* On its settings, in the log. */
    /* The shared daemon has other files at the paths of its seeds or its remote, so only a private
     * daemon is told of those. */
    _Atomic bool has_own_mounts;
};

/* `flags` are settings that outrank the options, and may be NULL. */
bool client_new(const kcache_client_options *options, const struct pairs *flags,
                kcache_client **client, struct error *error);

/* `client`, or the shared one if that is NULL. NULL on failure. */
kcache_client *client_resolve(kcache_client *client, struct error *error);

/* Its toolchain as that is now, which lives as long as it does. NULL if there is none. */
const struct toolchain *client_toolchain(kcache_client *client, struct error *error);

/* What ends one of its waits. `deadline` may be 0. */
static inline struct wait_limit client_wait_limit(const kcache_client *client, uint64_t deadline)
{
    return (struct wait_limit){deadline, client->cancelled, client->context};
}
