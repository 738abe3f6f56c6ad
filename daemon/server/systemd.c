#include "daemon/server/systemd.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <sys/socket.h>

#define FIRST_PASSED_FD 3

bool systemd_find(struct systemd *systemd, struct error *error)
{
    *systemd = (struct systemd){.socket = -1};
    if (!getenv("NOTIFY_SOCKET") && !getenv("LISTEN_FDS"))
        return true;
    void *library = dlopen("libsystemd.so.0", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return FAIL(error, STATUS_DAEMON, "started by systemd, but cannot load %s", dlerror());
    int (*listen_fds)(int) = dlsym(library, "sd_listen_fds");
    int (*is_socket_unix)(int, int, int, const char *, size_t) =
        dlsym(library, "sd_is_socket_unix");
    int (*watchdog_enabled)(int, uint64_t *) = dlsym(library, "sd_watchdog_enabled");
    systemd->notify = dlsym(library, "sd_notify");

    if (watchdog_enabled(false, &systemd->watchdog_microseconds) <= 0)
        systemd->watchdog_microseconds = 0;
    int count = listen_fds(true);
    if (count <= 0)
        return true;
    systemd->socket = FIRST_PASSED_FD;
    return (count == 1 && is_socket_unix(systemd->socket, SOCK_STREAM, true, NULL, 0) > 0) ||
           FAIL(error, STATUS_INVALID,
                "the socket unit must have one ListenStream, with a path, and Accept=no");
}

void systemd_notify(const struct systemd *systemd, const char *state)
{
    if (systemd->notify)
        systemd->notify(false, state);
}
