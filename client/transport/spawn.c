#include "client/transport/spawn.h"

#include "lib/base/path.h"
#include "lib/base/process.h"
#include "lib/base/socket.h"
#include "proto/limits.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define INTERMEDIATE_STACK_BYTES (128 * KIB)

/* This is glibc's other name for clone. Sanitizers wrap the usual name, and mistake the call for a
 * fork. */
extern int clone_unwrapped(int (*)(void *), void *, int, void *, ...) __asm__("__clone");

/* Returns the file's folder after symbolic links are resolved, or NULL. */
static const char *folder_resolve(struct arena *arena, const char *file)
{
    char path[PATH_MAX];
    return realpath(file, path) ? path_folder(arena, path) : NULL;
}

/* This library's path is saved at load time. The loader may know the library by a relative path,
 * which a later chdir would invalidate. */
static char own_path[PATH_MAX];

/* The priority runs this before the hook's constructor, which may start a daemon. */
__attribute__((constructor(101))) static void own_path_save(void)
{
    Dl_info self;
    if (!dladdr(own_path, &self) || !self.dli_fname)
        return;
    if (self.dli_fname[0] == '/' && strlen(self.dli_fname) < sizeof own_path)
        memcpy(own_path, self.dli_fname, strlen(self.dli_fname) + 1);
    else if (!strchr(self.dli_fname, '/') || !realpath(self.dli_fname, own_path))
        own_path[0] = '\0';
}

const char *installed_program_find(struct arena *arena, const char *name)
{
    const char *library = folder_resolve(arena, own_path);
    const char *executable = folder_resolve(arena, "/proc/self/exe");
    const char *found = NULL;
    if (library && !(executable && text_equal(library, executable)))
        found = executable_in(arena, arena_format(arena, "%s/" KCACHE_LIB_TO_BIN, library), name);
    if (!found && executable)
        found = executable_in(arena, executable, name);
    if (!found)
        found = path_search(arena, name);
    return found ? found : executable_in(arena, KCACHE_INSTALLED_BIN, name);
}

struct spawn_spec {
    char *arguments[3];
    char *const *environment;
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
};

static int intermediate(void *argument)
{
    struct spawn_spec *spec = argument;
    pid_t pid;
    return posix_spawn(&pid, spec->arguments[0], &spec->actions, &spec->attributes, spec->arguments,
                       spec->environment);
}

/* The program's parent is an intermediate process that exits at once, so init adopts the program.
 * The intermediate process sends no signal when it ends, and a plain wait cannot see it. It shares
 * the application's memory as vfork does, so its cost does not grow with the application's size.
 * Returns an errno value. */
static int orphan_spawn(struct spawn_spec *spec)
{
    char *stack = malloc(INTERMEDIATE_STACK_BYTES);
    if (!stack)
        return ENOMEM;
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);

    int status = 0;
    pid_t pid = clone_unwrapped(intermediate, stack + INTERMEDIATE_STACK_BYTES,
                                CLONE_VM | CLONE_VFORK, spec);
    int result = pid < 0 ? errno : 0;
    if (pid > 0 && waitpid(pid, &status, __WALL) == pid && WIFEXITED(status))
        result = WEXITSTATUS(status);

    pthread_sigmask(SIG_SETMASK, &before, NULL);
    free(stack);
    return result;
}

static int spawn_run(struct spawn_spec *spec, int fd)
{
    sigset_t all;
    sigset_t none;
    sigfillset(&all);
    sigemptyset(&none);
    posix_spawnattr_init(&spec->attributes);
    posix_spawnattr_setsigdefault(&spec->attributes, &all);
    posix_spawnattr_setsigmask(&spec->attributes, &none);
    posix_spawnattr_setflags(&spec->attributes,
                             POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSID);

    posix_spawn_file_actions_init(&spec->actions);
    int result = posix_spawn_file_actions_adddup2(&spec->actions, fd, STARTER_FD);
    for (int standard = 0; standard <= STDERR_FILENO && result == 0; standard++)
        result = posix_spawn_file_actions_addopen(&spec->actions, standard, "/dev/null", O_RDWR, 0);
    if (result == 0)
        result = orphan_spawn(spec);

    posix_spawn_file_actions_destroy(&spec->actions);
    posix_spawnattr_destroy(&spec->attributes);
    return result;
}

int spawn_detached(const char *program, const char *flag, char *const *environment,
                   struct error *error)
{
    struct spawn_spec spec = {.arguments = {(char *)program, (char *)flag},
                              .environment = environment};
    int ends[2];
    int result = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 ? 0 : errno;
    if (result == 0) {
        result = spawn_run(&spec, ends[1]);
        close(ends[1]);
        if (result == 0)
            return descriptor_raise(ends[0]);
        close(ends[0]);
    }
    error_set(error, STATUS_DAEMON, "cannot start %s: %s", program, error_describe(result));
    return -1;
}
