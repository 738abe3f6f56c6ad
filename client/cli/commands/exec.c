/* kcache exec: runs a program with the hook library preloaded, so that its NVRTC compiles are
 * cached. The program replaces this process, unless this process must stay to print a summary or to
 * wait for uploads. */
#include "client/exec.h"

#include "client/cli/output/print.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "proto/limits.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    EXIT_CANNOT_RUN = 126,
    EXIT_NO_SUCH_PROGRAM = 127,
    EXIT_SIGNALLED = 128,
};

/* Appends an item to a colon-separated environment variable, unless the variable already has it. */
static void list_extend(struct arena *arena, struct pairs *variables, const char *name,
                        const char *item)
{
    const char *list = getenv(name);
    if (text_is_empty(list))
        list = item;
    else if (!strstr(arena_format(arena, ":%s:", list), arena_format(arena, ":%s:", item)))
        list = arena_format(arena, "%s:%s", list, item);
    LIST_PUSH(arena, variables, {name, list});
}

static bool variables_make(struct command *command, struct pairs *variables, struct error *error)
{
    struct arena *arena = &command->arena;
    const char *bin = path_folder(arena, path_resolve(arena, "/proc/self/exe"));
    const char *folder = path_resolve(arena, arena_format(arena, "%s/" KCACHE_BIN_TO_LIB, bin));
    const char *hook = arena_format(arena, "%s/" EXEC_HOOK_NAME, folder);
    if (access(hook, R_OK) != 0)
        return FAIL(error, STATUS_NOT_FOUND, "cannot find %s: reinstall kcache", hook);
    if (strpbrk(folder, ":;"))
        return FAIL(error, STATUS_INVALID,
                    "the loader cannot use a folder with : or ; in it: move %s", folder);

    /* The loader splits LD_PRELOAD at spaces too, but not LD_LIBRARY_PATH. So if the folder has a
     * space, the hook is preloaded by name and found through LD_LIBRARY_PATH. */
    bool spaced = strchr(folder, ' ');
    list_extend(arena, variables, "LD_PRELOAD", spaced ? EXEC_HOOK_NAME : hook);
    if (spaced)
        list_extend(arena, variables, "LD_LIBRARY_PATH", folder);
    LIST_EACH (setting, &command->overrides)
        LIST_PUSH(arena, variables, *setting);
    if (flag_is_set(&command->arguments, FLAG_TAG))
        LIST_PUSH(arena, variables, {EXEC_TAG_VARIABLE, flag_value(&command->arguments, FLAG_TAG)});
    if (flag_is_set(&command->arguments, FLAG_RELOCATABLE))
        LIST_PUSH(arena, variables, {EXEC_RELOCATABLE_VARIABLE, "1"});
    return true;
}

/* Quotes the value if necessary, in a way that both a shell and a Dockerfile's ENV can read. */
static const char *value_quote(struct arena *arena, const char *value)
{
    static const char plain[] = WORD_CHARACTERS "-+./:,@";
    if (!value[strspn(value, plain)])
        return value;
    struct buffer quoted = {0};
    buffer_append_text(&quoted, "'");
    for (; *value; value++)
        buffer_append_text(&quoted, *value == '\'' ? "'\\''" : (char[]){*value, '\0'});
    buffer_append_text(&quoted, "'");
    return buffer_finish_text(&quoted, arena);
}

static int variables_print(struct command *command, const struct pairs *variables)
{
    json_t *object = json_object();
    LIST_EACH (variable, variables) {
        json_object_set_new(object, variable->name, json_text(variable->value));
        if (!command->json)
            printf("%s=%s\n", variable->name, value_quote(&command->arena, variable->value));
    }
    if (command->json)
        output_json(object);
    else
        json_decref(object);
    return EXIT_OK;
}

static int program_exec(const struct texts *words)
{
    execvp(words->items[0], (char *const *)words->items);
    int cause = errno;
    struct error error;
    error_set(&error, STATUS_IO, "cannot run %s: %s", words->items[0], error_describe(cause));
    output_error(&error);
    return cause == ENOENT ? EXIT_NO_SUCH_PROGRAM : EXIT_CANNOT_RUN;
}

static void summary_print(struct arena *arena, const char *path)
{
    struct loaded_file file;
    struct error ignored;
    if (!file_load(arena, path, LIMIT_INPUTS_BYTES, NULL, &file, &ignored) || !file.content.size) {
        fputs("kcache: saw no NVRTC call\n", stderr);
        return;
    }
    size_t counts[UINT8_MAX + 1] = {0};
    uint64_t saved = 0;
    for (char *line = (char *)file.content.data; *line; line += *line == '\n') {
        counts[(uint8_t)*line]++;
        saved += strtoull(line + 1, &line, 10);
    }
    fprintf(stderr, "kcache: %zu hits, %zu compiles", counts[SUMMARY_HIT], counts[SUMMARY_COMPILE]);
    if (counts[SUMMARY_FAILURE])
        fprintf(stderr, ", %zu failed", counts[SUMMARY_FAILURE]);
    if (counts[SUMMARY_BYPASS])
        fprintf(stderr, ", %zu left to NVRTC", counts[SUMMARY_BYPASS]);
    fprintf(stderr, ", %s saved\n", text_of_duration(arena, saved));
}

/* Waits for the child, and forwards the signals that other processes send. Signals from the
 * terminal are not forwarded, because they reach the child directly. */
static int child_await(pid_t child, const sigset_t *signals)
{
    int status = 0;
    for (siginfo_t info; waitpid(child, &status, WNOHANG) == 0;)
        if (sigwaitinfo(signals, &info) > 0 && info.si_signo != SIGCHLD && info.si_code <= 0 &&
            info.si_pid != child)
            kill(child, info.si_signo);
    return status;
}

/* Returns the child's exit status, or dies of the signal that killed the child. That way a shell
 * can tell when Ctrl-C ended the program. */
static int exit_status_propagate(int status)
{
    if (!WIFSIGNALED(status))
        return WEXITSTATUS(status);
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, WTERMSIG(status));
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    signal(WTERMSIG(status), SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &one, NULL);
    raise(WTERMSIG(status));
    return EXIT_SIGNALLED + WTERMSIG(status);
}

/* Waits for the daemon's uploads. A container ends when its job does, which would kill the daemon
 * before the uploads finish. */
static void uploads_await(struct command *command)
{
    struct error error;
    struct daemon_status state;
    uint64_t deadline = deadline_after(command->client->settings.upload_milliseconds);
    struct connection *connection =
        connection_take(command->client, ROUTE_RUNNING, deadline, &error);
    if (!connection)
        return;
    channel_send(&connection->channel, MESSAGE_DRAIN, 0, NULL);
    if (!connection_await(connection, deadline, &command->arena, MESSAGE_DONE, &(struct nothing){0},
                          &error))
        output_warning("some uploads have not finished: %s",
                       error.status == STATUS_TIMEOUT ? "KCACHE_UPLOAD_WAIT ran out" : error.text);
    else if (connection_request(connection, MESSAGE_STATUS, NULL, &command->arena,
                                MESSAGE_DAEMON_STATUS, &state, &error) &&
             *state.remote_error)
        output_warning("%s", state.remote_error);
    connections_free(connection);
}

static bool may_upload(const struct command *command)
{
    return *command->client->remote.address && !command->client->remote.read_only;
}

static int program_supervise(struct command *command, const struct texts *words)
{
    struct arena *arena = &command->arena;
    bool summary = flag_is_set(&command->arguments, FLAG_SUMMARY);
    /* The hook opens the summary file by path, because the program may close inherited descriptors
     * in its own children. */
    int fd = memfd_create("summary", MFD_CLOEXEC);
    const char *path = arena_format(arena, "/proc/%d/fd/%d", (int)getpid(), fd);
    struct stat file_status;
    if (summary && fstat(fd, &file_status) == 0)
        setenv(EXEC_SUMMARY_VARIABLE,
               arena_format(arena, "%ju:%s", (uintmax_t)file_status.st_ino, path), true);

    sigset_t signals;
    sigset_t before;
    sigfillset(&signals);
    /* Ctrl-Z must stop this process too, or the shell would keep waiting for it. */
    sigdelset(&signals, SIGTSTP);
    sigprocmask(SIG_BLOCK, &signals, &before);
    void (*on_child)(int) = signal(SIGCHLD, SIG_DFL);
    pid_t child = fd < 0 ? -1 : fork();
    if (child == 0) {
        /* SIGKILL cannot be forwarded, so the kernel sends it to the child if this process dies. */
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        signal(SIGCHLD, on_child);
        sigprocmask(SIG_SETMASK, &before, NULL);
        _exit(program_exec(words));
    }
    if (child < 0) {
        struct error error;
        error_set(&error, STATUS_IO, "cannot start %s: %s", words->items[0], error_describe(errno));
        return output_error(&error);
    }
    int status = child_await(child, &signals);
    if (summary)
        summary_print(arena, path);
    sigprocmask(SIG_SETMASK, &before, NULL); /* From here on, Ctrl-C ends the wait for uploads. */
    if (may_upload(command))
        uploads_await(command);
    return exit_status_propagate(status);
}

int exec_run(struct command *command)
{
    struct arguments *arguments = &command->arguments;
    bool print = flag_is_set(arguments, FLAG_ENV);
    if (print == (arguments->operands.count > 0))
        return output_usage(command, print ? "--env runs no program" : "exec needs PROGRAM");

    struct pairs variables = {0};
    struct error error;
    if (!variables_make(command, &variables, &error))
        return output_error(&error);
    if (print)
        return variables_print(command, &variables);

    LIST_EACH (variable, &variables)
        setenv(variable->name, variable->value, true);
    LIST_PUSH(&command->arena, &arguments->operands, NULL);
    return flag_is_set(arguments, FLAG_SUMMARY) || may_upload(command)
               ? program_supervise(command, &arguments->operands)
               : program_exec(&arguments->operands);
}
