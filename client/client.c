#include "client/client.h"

#include "client/compile/toolchain.h"
#include "client/transport/connection.h"
#include "proto/memory.h"

#include <pthread.h>
#include <stdlib.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static kcache_client *shared;

void clients_lock(void)
{
    pthread_mutex_lock(&lock);
}

void clients_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

static void fork_guard(void)
{
    pthread_atfork(clients_lock, clients_unlock, clients_unlock);
}

static bool client_configure(kcache_client *client, const kcache_client_options *options,
                             struct error *error)
{
    struct settings *settings = &client->settings;
    struct arena *arena = &client->arena;
    if (options->flags & ~(uint64_t)KCACHE_CLIENT_PRIVATE)
        return FAIL(error, STATUS_INVALID, "the client's flags hold one that is unknown");
    if (!settings_load(settings, arena, error))
        return false;

    /* A folder named by the application outranks a socket that the environment happens to name. */
    if (!text_is_empty(options->dir))
        settings->socket = "";
    if (!settings_override(settings, arena, "KCACHE_DIR", "dir", options->dir, error) ||
        !settings_override(settings, arena, "KCACHE_SOCKET", "socket", options->socket, error) ||
        !settings_override(settings, arena, "KCACHE_NVRTC", "nvrtc", options->nvrtc, error))
        return false;

    /* The application may change its working folder. */
    if (strcasecmp(settings->nvrtc, "none") == 0) {
        settings->nvrtc = "none";
        settings->cached_only = true;
    } else {
        settings->nvrtc = path_expand(arena, settings->nvrtc);
    }
    if (!text_equal(settings->log, "stderr"))
        settings->log = path_expand(arena, settings->log);
    client->daemon = path_expand(arena, options->daemon ? options->daemon : "");

    client->is_private = options->flags & KCACHE_CLIENT_PRIVATE;
    client->cancelled = options->cancelled;
    client->context = options->context;
    return !arena->failed || FAIL_MEMORY(error);
}

static bool client_new(const kcache_client_options *given, kcache_client **client,
                       struct error *error)
{
    static pthread_once_t guarded = PTHREAD_ONCE_INIT;
    pthread_once(&guarded, fork_guard);

    kcache_client_options options;
    *client = NULL;
    if (!options_copy(&options, sizeof options, given, "kcache_client_options", error))
        return false;
    kcache_client *made = memory_new(sizeof *made);
    if (!made)
        return FAIL_MEMORY(error);
    if (client_configure(made, &options, error))
        *client = made;
    else
        kcache_client_free(made);
    return *client;
}

kcache_status kcache_client_new(const kcache_client_options *options, kcache_client **client,
                                kcache_error **error)
{
    struct error cause;
    bool made = client ? client_new(options, client, &cause) : FAIL_NULL(&cause);
    return status_report(made, &cause, error);
}

void kcache_client_free(kcache_client *client)
{
    if (!client)
        return;
    connections_free(client->idle);
    toolchains_free(client->toolchains);
    arena_release(&client->arena);
    free(client);
}

kcache_client *client_resolve(kcache_client *client, struct error *error)
{
    if (!client)
        client = __atomic_load_n(&shared, __ATOMIC_ACQUIRE);
    if (client || !client_new(NULL, &client, error))
        return client;

    kcache_client *first = NULL;
    if (__atomic_compare_exchange_n(&shared, &first, client, false, __ATOMIC_ACQ_REL,
                                    __ATOMIC_ACQUIRE))
        return client;
    kcache_client_free(client);
    return first;
}
