#include "client/gpu/native.h"

#include "client/gpu/driver.h"
#include "client/transport/program.h"
#include "client/transport/reach.h"
#include "proto/address.h"
#include "proto/clock.h"

#include <unistd.h>

#define PROBE_MILLISECONDS 60000

static bool probe_run(kcache_client *client, struct arena *arena, struct gpu *gpu,
                      struct error *error)
{
    const char *program = *client->daemon
                              ? arena_format(arena, "%s/kcache", path_folder(arena, client->daemon))
                              : program_find(arena, "kcache");
    if (!program)
        return FAIL(error, STATUS_DAEMON, "the kcache command is not on PATH");
    struct channel channel;
    channel_init(&channel, program_start(program, NATIVE_PROBE_FLAG, environ, error));
    bool answered = channel.fd >= 0 && greeting_await(&channel, deadline_after(PROBE_MILLISECONDS),
                                                      arena, MESSAGE_GPU, gpu, error);
    channel_release(&channel);
    return answered;
}

bool native_current(kcache_client *client, unsigned *capability, struct error *error)
{
    const struct driver *driver = driver_if_started();
    if (driver) {
        int device;
        if (driver->context_device(&device) != CU_SUCCESS)
            device = 0;
        return driver_capability(driver, device, capability, error);
    }

    *capability = __atomic_load_n(&client->first_gpu, __ATOMIC_RELAXED);
    if (*capability)
        return true;
    struct arena arena = {0};
    struct gpu gpu;
    bool known = probe_run(client, &arena, &gpu, error);
    arena_release(&arena);
    if (!known)
        return FAIL(error, error->status,
                    "name an architecture, such as sm_90: none was given, and %s", error->text);
    *capability = (unsigned)gpu.capability;
    __atomic_store_n(&client->first_gpu, *capability, __ATOMIC_RELAXED);
    return true;
}

int native_probe_serve(void)
{
    struct error error;
    unsigned capability;
    struct channel starter;
    channel_init(&starter, STARTER_FD);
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
