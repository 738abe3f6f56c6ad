/* Defines the cache object that all request handlers work on: its options, its settings and its
 * work in progress. The server owns the cache, and uses it on the event loop. */
#pragma once

#include "daemon/cache/remote/tier.h"
#include "daemon/pool/workers.h"
#include "daemon/state/state.h"
#include "lib/base/table.h"

struct cache_options {
    struct store_options store;
    bool is_private;    /* The daemon serves only the client that started it. */
    const char *folder; /* NULL in a private daemon. */
    const char *worker_program, *remote_program;

    /* The server's handler, for the messages that concern the daemon itself. */
    void (*on_control)(struct peer_request *request);
};

/* A toolchain that the daemon found for itself. Clients name the toolchain by its build. */
struct compiler {
    const char *build, *library, *builtins;
};

/* The settings that may change while the daemon runs. The cache borrows this struct until
 * cache_configure gives it another. */
struct cache_config {
    uint64_t max_bytes, hot_bytes, published_bytes;
    size_t max_workers;
    uint64_t compile_milliseconds, compile_bytes; /* The most that another user may ask for. */
    struct compilers LIST_OF(struct compiler) compilers;
    struct texts seeds; /* The seeds that apply to every client. */
    bool has_trusted_keys;
};

struct cache {
    struct cache_options options;
    const struct cache_config *config;
    struct cache_state state;
    struct pool pool;
    struct tiers tiers;
    struct flight *flights; /* Oldest first, by the links `older` and `newer`. */
    struct table flights_by_identity;
    struct flight *awaiting_file; /* The flights whose worker is waiting for a file. */
    struct value_lease *value_leases;
    struct table value_leases_by_identity;
};
