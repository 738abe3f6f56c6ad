/* kcache config: shows the settings, or changes a setting in the config file. */
#include "lib/config/config_file.h"

#include "cli/output/print.h"
#include "cli/output/write.h"
#include "lib/base/file.h"
#include "lib/base/quantity.h"
#include "proto/limits.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

static void setting_print(struct command *command, enum setting_name name, bool alone)
{
    static const char *const origins[] = {"default", "file", "environment", "flag"};
    struct arena *arena = &command->arena;
    const struct setting_value *value = &command->client->settings.values[name];
    const char *key = setting_key(arena, name);
    const char *text =
        (setting_table[name].traits & TRAIT_SECRET) && *value->text ? "(hidden)" : value->text;
    if (command->json)
        output_json(json_pack("{ss ss so ss}", "key", key, "variable", setting_table[name].variable,
                              "value", json_text(text), "origin", origins[value->origin]));
    else if (alone)
        puts(printable_line(arena, text));
    else
        printf("%-19s %-12s %s\n", key, origins[value->origin], printable_line(arena, text));
}

/* Warns about unknown KCACHE_ variables in the environment. `others` lists the variables that
 * kcache uses but that are not in the table of settings. */
static void variables_check(struct arena *arena)
{
    static const char *const others[] = {"KCACHE_CONFIG=", "KCACHE_LIBRARY=", "KCACHE_EXEC_",
                                         "KCACHE_TEST_", MIRROR_VARIABLE "="};
    for (char **each = environ; *each; each++) {
        bool known = !text_after(*each, "KCACHE_");
        for (size_t i = 0; i < COUNT_OF(others); i++)
            known |= text_after(*each, others[i]) != NULL;
        enum setting_name name;
        struct error error;
        if (!known &&
            !setting_find(arena, arena_format(arena, "%.*s", (int)strcspn(*each, "="), *each),
                          &name, &error))
            output_warning("in the environment, %s", error.text);
    }
}

static int settings_list(struct command *command)
{
    const char *file = command->client->settings.file;
    if (!command->json)
        printf("%-19s %-12s %s\n", "KEY", "FROM", "VALUE");
    for (enum setting_name name = 0; name < SETTING_TOTAL; name++)
        setting_print(command, name, false);
    if (!command->json && *file)
        printf("\nThe file is %s%s.\n", printable_line(&command->arena, file),
               access(file, F_OK) == 0 ? "" : ", which does not exist");
    variables_check(&command->arena);

    /* Connect to a running daemon, so that main can warn about settings on which the daemon
     * differs. */
    struct connection *connection =
        connection_take(command->client, ROUTE_RUNNING, 0, &(struct error){0});
    if (connection)
        connection_return(connection);
    return EXIT_OK;
}

/* Returns a config line with the first style of quoting that parses back to `value`, or NULL if
 * there is no such style. */
static const char *line_make(struct arena *arena, const char *key, const char *value)
{
    static const char *const quotes[] = {"", "\"", "'"};
    for (size_t i = 0; i < COUNT_OF(quotes); i++) {
        const char *line = arena_format(arena, "%s = %s%s%s", key, quotes[i], value, quotes[i]);
        struct config_lines lines;
        struct error ignored;
        if (config_parse(arena, "", bytes_of_text(line), &lines, &ignored) && lines.count == 1 &&
            text_equal(lines.items[0].value, value))
            return line;
    }
    return NULL;
}

static bool setting_line_make(struct command *command, enum setting_name name, const char *value,
                              const char **line, struct error *error)
{
    struct arena *arena = &command->arena;
    const char *key = setting_key(arena, name);
    struct loaded_file input;
    struct settings trial = {0};
    if (text_equal(value, "-")) {
        if (!file_load(arena, "/dev/stdin", MIB / 2, WAIT_FOREVER, &input, error))
            return false;
        value = text_trim(arena, (const char *)input.content.data);
    }
    if (!setting_set(&trial, arena, name, key, NULL, value, error))
        return false;
    *line = line_make(arena, key, trial.values[name].text);
    return *line || FAIL(error, STATUS_INVALID, "the file cannot hold that value: set %s instead",
                         setting_table[name].variable);
}

/* Replaces the first line that has the key with `line`, and drops the other lines that have the
 * key. If `line` is NULL, all of them are dropped. */
static bool file_rewrite(struct command *command, const char *path, const char *key,
                         const char *line, struct error *error)
{
    struct arena *arena = &command->arena;
    struct config_lines lines;
    struct buffer text = {0};
    if (!config_read(arena, path, &lines, error))
        return false;
    LIST_EACH (old, &lines) {
        enum setting_name name;
        bool same = old->key && text_equal(setting_find(arena, old->key, &name, error)
                                               ? setting_key(arena, name)
                                               : old->key,
                                           key);
        if (!same || line)
            buffer_append_text(&text, arena_format(arena, "%s\n", same ? line : old->text));
        line = same ? NULL : line;
    }
    if (line)
        buffer_append_text(&text, arena_format(arena, "%s\n", line));

    struct stat status = {.st_mode = 0600, .st_uid = (uid_t)-1, .st_gid = (gid_t)-1};
    stat(path, &status);
    umask(0077);
    return output_write(command, path, buffer_finish(&text, arena), error) &&
           ((chmod(path, status.st_mode & 0777) == 0 &&
             (geteuid() != 0 || chown(path, status.st_uid, status.st_gid) == 0)) ||
            FAIL(error, STATUS_IO, "cannot restore the mode of %s: %s", path,
                 error_describe(errno)));
}

static bool file_edit(struct command *command, const char *key, const char *line,
                      struct error *error)
{
    struct arena *arena = &command->arena;
    const char *path = config_path(arena);
    if (!*path)
        return FAIL(error, STATUS_INVALID,
                    "there is no HOME to keep settings in: name a file with KCACHE_CONFIG");
    path = path_resolve(arena, path);
    folders_make(path_folder(arena, path), 0755);
    int lock = open(path_folder(arena, path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* The lock keeps out another `kcache config`. If locking fails, the file is still never
     * torn. */
    flock(lock, LOCK_EX);
    bool edited = file_rewrite(command, path, key, line, error);
    if (lock >= 0)
        close(lock);
    return edited;
}

static int daemon_reload(struct command *command, enum setting_name name)
{
    struct error error;
    kcache_client_free(command->client);
    if (!client_new(NULL, &command->overrides, &command->client, &error))
        return output_error(&error);
    if (name < SETTING_TOTAL && command->client->settings.values[name].origin > ORIGIN_FILE)
        output_warning("%s is set here, and outranks the file", setting_table[name].variable);

    struct connection *connection = connection_take(command->client, ROUTE_RUNNING, 0, &error);
    if (connection && connection_request(connection, MESSAGE_RELOAD, NULL, &connection->arena,
                                         MESSAGE_WELCOME, &connection->welcome, &error)) {
        connection_return(connection);
        return EXIT_OK;
    }
    connections_free(connection);
    if (error.status != STATUS_NOT_FOUND && name < SETTING_TOTAL &&
        (setting_table[name].traits & TRAIT_DAEMON))
        output_warning("the running daemon keeps its setting: %s", error.text);
    return EXIT_OK;
}

int config_run(struct command *command)
{
    const struct texts *words = &command->arguments.operands;
    const char *action = words->count ? words->items[0] : "";
    bool sets = text_equal(action, "set");
    bool unsets = text_equal(action, "unset");
    if (words->count &&
        (words->count != 2U + sets || !(sets || unsets || text_equal(action, "get"))))
        return output_usage(command, "config takes get KEY, set KEY VALUE, unset KEY, or nothing");

    enum setting_name name = SETTING_TOTAL;
    struct error error;
    bool known = words->count && setting_find(&command->arena, words->items[1], &name, &error);
    /* An unknown key may be unset, because that is how a user removes it from the file. */
    if (words->count && !known && !unsets)
        return output_usage(command, "%s", error.text);
    if (!sets && !unsets) {
        if (!command->client)
            return output_error(&command->settings_error);
        if (known)
            setting_print(command, name, true);
        return known ? EXIT_OK : settings_list(command);
    }

    const char *line = NULL;
    if (sets && !setting_line_make(command, name, words->items[2], &line, &error))
        return output_usage(command, "%s", error.text);
    if (!known)
        output_warning("%s", error.text);
    if (!file_edit(command, known ? setting_key(&command->arena, name) : words->items[1], line,
                   &error))
        return output_error(&error);
    return daemon_reload(command, name);
}
