/* The data that the modules of this folder work on: options, settings and work in progress. */
#pragma once

#include "daemon/cache/remote_tier.h"
#include "daemon/pool/workers.h"
#include "daemon/state/state.h"

struct cache_options {
    struct store_options store;
    bool is_private;    /* It has one client, which started it. */
    const char *folder; /* NULL in a private daemon. */
    const char *worker_program, *remote_program;

    /* The server's handlers, for the messages that concern the daemon itself. */
    void (*on_stop)(struct peer_request *request);
    void (*on_retire)(struct peer_request *request);
    void (*on_reload)(struct peer_request *request);
};

/* A toolchain of the daemon's own, which clients name by its build. */
struct compiler {
    const char *build, *library, *builtins;
};

/* What may change while it runs. The cache borrows it until it is given the next. */
struct cache_config {
    uint64_t max_bytes, hot_bytes;
    size_t max_workers;
    uint64_t compile_milliseconds, compile_bytes; /* The most that another user may ask for. */
    struct compilers LIST_OF(struct compiler) compilers;
};

struct cache {
    struct cache_options options;
    const struct cache_config *config;
    struct cache_state state;
    struct pool pool;
    struct tiers tiers;
    struct flight *flights;       /* By identity. */
    struct flight *awaiting_file; /* The flights whose worker is waiting for a file. */
};
