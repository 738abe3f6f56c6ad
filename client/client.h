/* A client: its settings, which never change, and what it has learnt and opened since.
 *
 * One lock guards the changing part of every client. It is held only briefly, and across fork. */
#pragma once

#include "client/boundary.h"
#include "proto/settings.h"

struct kcache_client {
    struct arena arena;
    struct settings settings;
    const char *daemon; /* Empty: find it. */
    bool is_private;
    int (*cancelled)(void *context);
    void *context;

    struct connection *idle;      /* Each call takes one for itself. */
    struct toolchain *toolchains; /* Newest first. Older ones may still be in use. */
    unsigned first_gpu;           /* Its compute capability, or 0 if not asked yet. */
};

/* `client`, or the shared one if that is NULL. NULL on failure. */
kcache_client *client_resolve(kcache_client *client, struct error *error);

void clients_lock(void);
void clients_unlock(void);
