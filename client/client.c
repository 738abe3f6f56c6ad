#include "client/client.h"

#include "client/transport/connection.h"
#include "client/transport/lock.h"
#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "proto/limits.h"

#include <stdlib.h>

static kcache_client *default_client;

static bool client_configure(kcache_client *client, const kcache_client_options *options,
                             const struct pairs *flags, struct error *error)
{
    struct settings *settings = &client->settings;
    struct arena *arena = &client->arena;
    if (options->flags & ~(uint64_t)(KCACHE_CLIENT_PRIVATE | KCACHE_CLIENT_LABELS_FROM_SEEDS))
        return FAIL(error, STATUS_INVALID, "the client's flags hold one that is unknown");
    struct pairs all = {0};
    const struct pair given[] = {
        {"dir", options->dir},
        {"socket", options->socket},
        {"nvrtc", options->nvrtc},
        {"seeds", options->seeds},
        {"remote", options->remote},
        {"labels_from_seeds", options->flags & KCACHE_CLIENT_LABELS_FROM_SEEDS ? "1" : NULL}};
    for (size_t i = 0; i < COUNT_OF(given); i++)
        if (!text_is_empty(given[i].value))
            LIST_PUSH(arena, &all, given[i]);
    for (size_t i = 0; flags && i < flags->count; i++)
        LIST_PUSH(arena, &all, flags->items[i]);
    if (!settings_load(settings, arena, &all, error))
        return false;
    if (settings->seeds.count > LIMIT_SEEDS)
        return FAIL(error, STATUS_LIMIT, "%zu seeds are past the limit of %zu",
                    settings->seeds.count, LIMIT_SEEDS);

    client->daemon = path_expand(arena, options->daemon ? options->daemon : "");

    client->remote = remote_config_of(settings, arena);
    client->is_private = options->flags & KCACHE_CLIENT_PRIVATE;
    client->user = geteuid();
    client->cancelled = options->cancelled;
    client->context = options->context;
    return !arena->failed || FAIL_MEMORY(error);
}

bool client_new(const kcache_client_options *given, const struct pairs *flags,
                kcache_client **client, struct error *error)
{
    library_lock_prepare();

    kcache_client_options options;
    *client = NULL;
    if (!options_copy(&options, sizeof options, given, "kcache_client_options", error))
        return false;
    kcache_client *made = memory_new(sizeof *made);
    if (!made)
        return FAIL_MEMORY(error);
    if (client_configure(made, &options, flags, error))
        *client = made;
    else
        kcache_client_free(made);
    return *client;
}

kcache_client *client_derive(const kcache_client *parent, int (*cancelled)(void *context),
                             void *context)
{
    kcache_client *client = memory_new(sizeof *client);
    if (client)
        *client = (kcache_client){.settings = parent->settings,
                                  .remote = parent->remote,
                                  .daemon = parent->daemon,
                                  .user = parent->user,
                                  .cancelled = cancelled,
                                  .context = context,
                                  .has_warned = true};
    return client;
}

kcache_status kcache_client_new(const kcache_client_options *options, kcache_client **client,
                                kcache_error **error)
{
    struct error cause;
    bool made = client ? client_new(options, NULL, client, &cause) : FAIL_NULL(&cause);
    return status_report(made, &cause, error);
}

void kcache_client_free(kcache_client *client)
{
    if (!client)
        return;
    if (client->prefetches_stop)
        client->prefetches_stop(client);
    connections_free(client->idle);
    kept_file_close(&client->use_log);
    handover_release(client->handed.handover);
    toolchains_free(client->toolchains);
    arena_release(&client->arena);
    free(client);
}

kcache_client *client_resolve(kcache_client *client, struct error *error)
{
    if (!client)
        client = __atomic_load_n(&default_client, __ATOMIC_ACQUIRE);
    if (client || !client_new(NULL, NULL, &client, error))
        return client;

    kcache_client *first = NULL;
    if (__atomic_compare_exchange_n(&default_client, &first, client, false, __ATOMIC_ACQ_REL,
                                    __ATOMIC_ACQUIRE))
        return client;
    kcache_client_free(client);
    return first;
}

const struct toolchain *client_toolchain(kcache_client *client, struct error *error)
{
    global_lock();
    struct toolchain *toolchain = client->toolchains;
    global_unlock();
    if (toolchain && toolchain_is_current(toolchain))
        return toolchain;
    if (!(toolchain = toolchain_new(client->settings.nvrtc, error)))
        return NULL;
    global_lock();
    toolchain->older = client->toolchains;
    client->toolchains = toolchain;
    client->no_toolchain_until = 0;
    global_unlock();
    return toolchain;
}

const struct toolchain *client_toolchain_lately(kcache_client *client, bool *remembered,
                                                struct error *error)
{
    global_lock();
    *remembered = client->no_toolchain_until && clock_microseconds() < client->no_toolchain_until;
    if (*remembered)
        *error = client->no_toolchain;
    global_unlock();
    const struct toolchain *toolchain = *remembered ? NULL : client_toolchain(client, error);
    if (toolchain || *remembered || error->status != STATUS_TOOLCHAIN)
        return toolchain;
    global_lock();
    client->no_toolchain = *error;
    client->no_toolchain_until = clock_microseconds() + SECOND;
    global_unlock();
    return NULL;
}
