/* kcache exec: runs a program with the hook library preloaded, so that its compiles are cached. The
 * program replaces this process, unless this process must stay to print a summary or to wait for
 * uploads. */
#include "client/exec.h"

#include "cli/output/print.h"
#include "cli/run_record.h"
#include "cli/summary.h"
#include "cli/supervisor.h"
#include "lib/base/child.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/config/config_file.h"
#include "proto/remote_config.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define RECORD_MILLISECONDS 3000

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

/* Returns a variable's value with this run's item added to those of the runs around it. */
static const char *runs_extend(struct arena *arena, const char *name, const char *item)
{
    const char *outer = getenv(name);
    return text_is_empty(outer) ? item
                                : arena_format(arena, "%s" EXEC_RUN_SEPARATOR "%s", outer, item);
}

const char *library_folder_find(struct arena *arena)
{
    const char *bin = path_folder(arena, path_resolve(arena, "/proc/self/exe"));
    return path_resolve(arena, arena_format(arena, "%s/" KCACHE_BIN_TO_LIB, bin));
}

/* Passes on the settings that flags give. A relative path becomes absolute, because a build runs
 * its tools in other folders. */
static void settings_pass(struct command *command, struct pairs *variables)
{
    struct arena *arena = &command->arena;
    for (enum setting_name name = 0; name < SETTING_TOTAL; name++) {
        const char *variable = setting_table[name].variable;
        const char *inherited = getenv(variable);
        const char *text = inherited;
        LIST_EACH (setting, &command->overrides)
            if (text_equal(setting->name, variable))
                text = setting->value;
        struct settings parsed;
        struct error ignored;
        if (!text_is_empty(text) && setting_table[name].type >= SETTING_TYPE_PATH &&
            setting_set(&parsed, arena, name, "", NULL, text, &ignored))
            text = parsed.values[name].text;
        if (text && !(inherited && text_equal(text, inherited)))
            LIST_PUSH(arena, variables, {variable, text});
    }
    const char *config = getenv(CONFIG_VARIABLE);
    if (!text_is_empty(config) && *config != '/')
        LIST_PUSH(arena, variables, {CONFIG_VARIABLE, config_path(arena)});
}

static bool variables_make(struct command *command, struct pairs *variables, struct error *error)
{
    struct arena *arena = &command->arena;
    const char *folder = library_folder_find(arena);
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
    settings_pass(command, variables);
    const char *tag = flag_value(&command->arguments, FLAG_TAG);
    if (tag && strpbrk(tag, EXEC_RUN_SEPARATOR))
        return FAIL(error, STATUS_INVALID, "a tag cannot hold a line break");
    if (tag)
        LIST_PUSH(arena, variables,
                  {EXEC_TAG_VARIABLE, runs_extend(arena, EXEC_TAG_VARIABLE, tag)});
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

int program_exec(const struct texts *words)
{
    execvp(words->items[0], (char *const *)words->items);
    int cause = errno;
    struct error error;
    error_set(&error, STATUS_IO, "cannot run %s: %s", words->items[0], error_describe(cause));
    output_error(&error);
    return cause == ENOENT ? EXIT_NO_SUCH_PROGRAM : EXIT_CANNOT_RUN;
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
    return command->client && *command->client->remote.address &&
           !command->client->remote.read_only;
}

/* `recorder` is NULL if the run is not recorded. */
static int program_supervise(struct command *command, const struct texts *words,
                             struct run_recorder *recorder)
{
    struct arena *arena = &command->arena;
    bool summary = flag_is_set(&command->arguments, FLAG_SUMMARY);
    /* The hook opens the summary file by path, because the program may close inherited descriptors
     * in its own children. */
    int fd = memfd_create("summary", MFD_CLOEXEC);
    const char *path = arena_format(arena, "/proc/%d/fd/%d", (int)getpid(), fd);
    struct stat file_status;
    if ((summary || recorder) && fstat(fd, &file_status) == 0)
        setenv(EXEC_SUMMARY_VARIABLE,
               runs_extend(arena, EXEC_SUMMARY_VARIABLE,
                           arena_format(arena, "%ju:%s", (uintmax_t)file_status.st_ino, path)),
               true);

    struct supervisor supervisor;
    pid_t pid = fd >= 0 ? supervisor_fork(&supervisor, words->items[0]) : -1;
    if (pid == 0)
        _exit(program_exec(words));
    if (pid < 0) {
        struct error error;
        error_set(&error, STATUS_IO, "cannot start %s: %s", words->items[0], error_describe(errno));
        return output_error(&error);
    }
    while (!supervisor.child.ended) {
        child_await(&supervisor.child, recorder ? RECORD_MILLISECONDS : -1);
        if (recorder)
            run_recorder_report(recorder, fd, supervisor.child.ended);
    }
    if (summary)
        summary_print(arena, path);
    supervisor_release(&supervisor); /* From here on, Ctrl-C ends the wait for uploads. */
    if (may_upload(command))
        uploads_await(command);
    return exit_status_propagate(supervisor.child.status);
}

/* Only a daemon can parse the keys. The program itself would merely go without the cache. */
static bool trusted_keys_check(struct command *command, struct error *error)
{
    return !command->client || !*command->client->settings.trusted_keys ||
           command_call(command, MESSAGE_PING, &(struct ping){0}, MESSAGE_PONG,
                        &(struct nothing){0}, error) ||
           error->status != STATUS_INVALID;
}

int hooked_program_exec(struct command *command, struct texts words)
{
    struct pairs variables = {0};
    struct error error;
    if (!variables_make(command, &variables, &error) || !trusted_keys_check(command, &error))
        return output_error(&error);
    LIST_EACH (variable, &variables)
        setenv(variable->name, variable->value, true);
    LIST_PUSH(&command->arena, &words, NULL);
    /* After a run that may upload, the daemon is asked for the remote's errors. */
    if (command->client && !may_upload(command) &&
        !remote_config_check(&command->client->remote, &command->arena, &error))
        output_warning("%s", error.text);
    /* A single call of a tool has nothing to fetch ahead, and an outer run covers an inner one. */
    bool is_run = text_equal(command->name, "exec") && command->client &&
                  *command->client->remote.address && !getenv(RUN_VARIABLE);
    struct run_recorder recorder =
        is_run ? run_recorder_start(command, &words) : (struct run_recorder){0};
    return flag_is_set(&command->arguments, FLAG_SUMMARY) || may_upload(command)
               ? program_supervise(command, &words,
                                   is_run && may_upload(command) ? &recorder : NULL)
               : program_exec(&words);
}

int exec_run(struct command *command)
{
    struct arguments *arguments = &command->arguments;
    bool print = flag_is_set(arguments, FLAG_ENV);
    if (print == (arguments->operands.count > 0))
        return output_usage(command, print ? "--env runs no program" : "exec needs PROGRAM");
    if (!print)
        return hooked_program_exec(command, arguments->operands);

    struct pairs variables = {0};
    struct error error;
    return variables_make(command, &variables, &error) && trusted_keys_check(command, &error)
               ? variables_print(command, &variables)
               : output_error(&error);
}
