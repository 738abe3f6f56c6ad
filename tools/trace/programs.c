/* Replaces the C library's functions that start programs or read the environment. A program that is
 * started in any other way reports a start that nobody launched, and the log is then not used. */
#include "lib/base/text.h"
#include "lib/base/wrappers.h"
#include "tools/trace/recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

REPLACE(char *, getenv, const char *name)
{
    recorder_add(TRACE_VARIABLE_READ, name, true);
    return (char *)recorder_getenv(name);
}

REPLACE(char *, secure_getenv, const char *name)
{
    return our_getenv(name);
}

static bool launch_probe(const char *path)
{
    struct stat status;
    bool found = recorder_stat(AT_FDCWD, path, &status, 0) == 0;
    bool runs =
        found && S_ISREG(status.st_mode) && syscall(SYS_faccessat, AT_FDCWD, path, X_OK) == 0;
    recorder_add_call(runs ? TRACE_EXEC : TRACE_PROBE, AT_FDCWD, path, !found, -1);
    return runs;
}

/* The C library's own search of PATH cannot be seen, so this repeats it. */
static void launch_record(const char *name, bool searches)
{
    const char *folders = recorder_getenv("PATH");
    recorder_count_launch(1);
    if (!searches || strchr(name, '/')) {
        launch_probe(name);
        return;
    }
    if (!folders)
        recorder_add(TRACE_UNSUPPORTED, "execvp with no PATH", true);
    for (bool more = folders; more; more = *folders++) {
        char path[TRACE_PATH_BYTES];
        int length = (int)strcspn(folders, ":");
        snprintf(path, sizeof path, "%.*s/%s", length ? length : 1, length ? folders : ".", name);
        if (launch_probe(path))
            return;
        folders += length;
    }
}

static int launch_finish(int result)
{
    if (result != 0)
        recorder_count_launch(-1);
    return result;
}

REPLACE(int, execve, const char *path, char *const *arguments, char *const *environment)
{
    launch_record(path, false);
    return launch_finish((int)syscall(SYS_execve, path, arguments, environment));
}

REPLACE(int, execv, const char *path, char *const *arguments)
{
    return our_execve(path, arguments, environ);
}

REPLACE(int, execvpe, const char *name, char *const *arguments, char *const *environment)
{
    launch_record(name, true);
    return launch_finish(NEXT(execvpe)(name, arguments, environment));
}

REPLACE(int, execvp, const char *name, char *const *arguments)
{
    return our_execvpe(name, arguments, environ);
}

#define REPLACE_SPAWN(name, searches)                                                              \
    REPLACE(int, name, pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,    \
            const posix_spawnattr_t *attributes, char *const *arguments, char *const *environment) \
    {                                                                                              \
        launch_record(path, searches);                                                             \
        return launch_finish(NEXT(name)(pid, path, actions, attributes, arguments, environment));  \
    }

REPLACE_SPAWN(posix_spawn, false)
REPLACE_SPAWN(posix_spawnp, true)

REPLACE(int, system, const char *command)
{
    launch_record("/bin/sh", false);
    return NEXT(system)(command);
}

REPLACE(FILE *, popen, const char *command, const char *mode)
{
    launch_record("/bin/sh", false);
    return NEXT(popen)(command, mode);
}

/* Another cache would hide the compiler's work, so the compiler runs in its place. */
__attribute__((constructor)) static void wrapper_pass(int argc, char **argv)
{
    if (!argc || recorder_role() != PROCESS_WRAPPER)
        return;
    /* The manifest holds only what the settings come to, and not where they were found. */
    if (wrapper_lists_settings(argv)) {
        recorder_stop();
        return;
    }
    char **words = own_wrapped_words(argv);
    if (words)
        wrapped_program_exec(words);
    recorder_add(TRACE_UNSUPPORTED, "another cache, such as a ccache that changes the call", true);
}
