#include "lib/base/process.h"

#include "lib/base/memory.h"
#include "lib/base/socket.h"

#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

char *const *environment_finish(struct arena *arena, struct texts variables)
{
    for (char **each = environ; each && *each; each++)
        if (memmem(*each, strcspn(*each, "="), "SAN_OPTIONS", strlen("SAN_OPTIONS")) ||
            text_after(*each, "LD_LIBRARY_PATH="))
            LIST_PUSH(arena, &variables, *each);
    LIST_PUSH(arena, &variables, NULL);
    return (char *const *)variables.items;
}

bool user_find(const char *name, uid_t *user)
{
    char room[16384];
    struct passwd entry;
    struct passwd *found = NULL;
    if (*name && !name[strspn(name, "0123456789")]) {
        unsigned long long number = strtoull(name, NULL, 10);
        *user = (uid_t)number;
        return number < (uid_t)-1;
    }
    getpwnam_r(name, &entry, room, sizeof room, &found);
    if (found)
        *user = found->pw_uid;
    return found;
}

bool helper_begin(int argc, char **argv)
{
    uid_t uid;
    pid_t daemon;
    if (argc > 1 || !socket_peer(STARTER_FD, &uid, &daemon)) {
        fprintf(stderr, "%s is started by kcached, and is of no use by hand\n", argv[0]);
        return false;
    }
    memory_failure_set_fatal();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    return getppid() == daemon; /* The daemon may have died before prctl took effect. */
}
