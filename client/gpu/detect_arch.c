#include "client/gpu/detect_arch.h"

#include "client/gpu/driver.h"
#include "client/transport/connect.h"
#include "client/transport/spawn.h"
#include "lib/base/clock.h"
#include "lib/base/process.h"

#include <unistd.h>

#define PROBE_SECONDS 60

static bool probe_run(kcache_client *client, uint64_t deadline, struct arena *arena,
                      struct gpu *gpu, struct error *error)
{
    const char *program = *client->daemon
                              ? arena_format(arena, "%s/kcache", path_folder(arena, client->daemon))
                              : installed_program_find(arena, "kcache");
    if (!program)
        return FAIL(error, STATUS_DAEMON, "the kcache command is not on PATH");
    struct channel channel;
    channel_init(&channel, spawn_detached(program, ARCH_PROBE_FLAG, environ, error));
    struct wait_limit wait = client_wait_limit(client, deadline);
    bool answered = channel.fd >= 0 && startup_await(&channel, &wait, "the GPU's architecture",
                                                     arena, MESSAGE_GPU, gpu, error);
    if (!answered && channel.fd >= 0 && error->status == STATUS_DAEMON)
        error_set(error, STATUS_DRIVER, "the CUDA driver crashed, or did not start within %d s",
                  PROBE_SECONDS);
    channel_release(&channel);
    return answered;
}

bool arch_detect(kcache_client *client, uint64_t deadline, unsigned *capability,
                 struct error *error)
{
    const struct driver *driver = driver_if_started();
    if (driver) {
        uint64_t id;
        struct context_facts context;
        if (driver->context_id(NULL, &id) != CU_SUCCESS ||
            !driver_context_facts(driver, id, &context, error))
            return driver_capability(driver, 0, capability, error);
        *capability = context.capability;
        return true;
    }

    *capability = __atomic_load_n(&client->first_gpu, __ATOMIC_RELAXED);
    if (*capability)
        return true;
    struct arena arena = {0};
    struct gpu gpu;
    bool known = probe_run(client, deadline, &arena, &gpu, error);
    arena_release(&arena);
    if (!known && (error->status == STATUS_TIMEOUT || error->status == STATUS_CANCELLED))
        return false;
    if (!known)
        return FAIL(error, error->status,
                    "name an architecture, such as sm_90: none was given, and %s", error->text);
    *capability = (unsigned)gpu.capability;
    __atomic_store_n(&client->first_gpu, *capability, __ATOMIC_RELAXED);
    return true;
}

int arch_probe_serve(void)
{
    struct error error;
    unsigned capability;
    struct channel starter;
    channel_init(&starter, STARTER_FD);
    alarm(PROBE_SECONDS); /* A driver can hang, and the client may have given up long before. */
    const struct driver *driver = driver_start(&error);
    if (driver && driver_capability(driver, 0, &capability, &error)) {
        channel_send(&starter, MESSAGE_GPU, 0, &(struct gpu){capability});
    } else {
        struct failure failure = failure_of(&error);
        channel_send(&starter, MESSAGE_FAILURE, 0, &failure);
    }
    bool sent = channel_flush(&starter, -1, &error);
    channel_release(&starter);
    return !sent;
}
