/* The kcache_client object holds an application's settings, its idle connections to daemons, and
 * the toolchain that it has found.
 *
 * The settings never change. The members that do change are atomic or are guarded by the library's
 * lock (client/transport/lock.h), so any thread may use a client. */
#pragma once

#include "client/api.h"
#include "client/log.h"
#include "client/transport/handover.h"
#include "lib/base/kept_file.h"
#include "lib/base/wait.h"
#include "lib/config/settings.h"
#include "lib/cuda/toolchain.h"
#include "proto/remote_config.h"

#define OWN_MOUNTS_TEXT "a private daemon serves the seeds and the remote"

struct kcache_client {
    struct arena arena;
    struct settings settings;
    struct remote_config remote;
    const char *daemon; /* The path of kcached, or empty to search for it. */
    bool is_private;
    uid_t user;
    int (*cancelled)(void *context);
    void *context;

    struct connection *idle; /* Each call takes a connection for itself. */
    struct prefetch *prefetches;
    /* Cancels the prefetches, and waits for their threads. The first prefetch sets this. */
    void (*prefetches_stop)(kcache_client *client);
    struct kept_file use_log; /* See client/transport/published.h. */
    struct handover_slot handed;
    struct toolchain *toolchains; /* Newest first. Older toolchains may still be in use. */
    /* Why the latest search found no toolchain, and the time until which that answer is reused. */
    struct error no_toolchain;
    uint64_t no_toolchain_until;
    unsigned first_gpu;             /* The first GPU's compute capability, or 0 if not yet known. */
    _Atomic uint64_t hung_until;    /* The shared daemon is not tried again before this time. */
    _Atomic bool skips_system;      /* The system daemon cannot serve this client. */
    _Atomic bool lacks_system;      /* There was no system daemon's socket. */
    _Atomic bool has_awaited_older; /* The client has waited once for a busy, older daemon. */
    _Atomic bool has_warned;        /* The warnings about the settings have been logged. */
    /* The shared daemon sees other files at the paths of this client's seeds or remote, so only a
     * private daemon is told of those paths. */
    _Atomic bool has_own_mounts;
};

/* `flags` are settings that outrank the options, and may be NULL. */
bool client_new(const kcache_client_options *options, const struct pairs *flags,
                kcache_client **client, struct error *error);

/* Makes a client with the settings of `parent`, which must outlive it, and with another cancel
 * callback. Returns NULL if memory ran out. */
kcache_client *client_derive(const kcache_client *parent, int (*cancelled)(void *context),
                             void *context);

/* Returns `client`, or the process's default client if `client` is NULL. Returns NULL on
 * failure. */
kcache_client *client_resolve(kcache_client *client, struct error *error);

/* Returns the client's toolchain, and searches again if the toolchain has changed on disk. The
 * result lives as long as the client. Returns NULL if there is no toolchain. */
const struct toolchain *client_toolchain(kcache_client *client, struct error *error);

/* As client_toolchain, but a search that found nothing a moment ago is not repeated. Sets
 * `remembered` in that case. */
const struct toolchain *client_toolchain_lately(kcache_client *client, bool *remembered,
                                                struct error *error);

/* Returns the limit for one wait: the deadline, which may be 0, and the client's cancel
 * callback. */
static inline struct wait_limit client_wait_limit(const kcache_client *client, uint64_t deadline)
{
    return (struct wait_limit){deadline, client->cancelled, client->context};
}
