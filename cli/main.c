/* The main function of `kcache`. It parses the command line and runs one command. */
#include "cli/command_table.h"
#include "cli/launcher.h"
#include "cli/output/print.h"
#include "client/gpu/detect_arch.h"
#include "lib/base/memory.h"
#include "lib/base/spelling.h"
#include "lib/base/wrappers.h"
#include "lib/cuda/tool_call.h"

#include <errno.h>

static int overrides_read(struct command *command)
{
    struct arena *arena = &command->arena;
    struct arguments *arguments = &command->arguments;
    LIST_EACH (text, &arguments->values[FLAG_SET]) {
        const char *equals = strchr(*text, '=');
        if (!equals)
            return output_usage(command, "--set takes KEY=VALUE");
        enum setting_name name;
        struct error error;
        if (!setting_find(arena, arena_format(arena, "%.*s", (int)(equals - *text), *text), &name,
                          &error))
            return output_usage(command, "%s", error.text);
        LIST_PUSH(arena, &command->overrides, {setting_table[name].variable, equals + 1});
    }
    const char *skipped = "";
    LIST_EACH (tools, &arguments->values[FLAG_SKIP])
        skipped = arena_format(arena, "%s%s%s", skipped, *skipped ? "," : "", *tools);
    if (*skipped)
        LIST_PUSH(arena, &command->overrides, {setting_table[SETTING_SKIP].variable, skipped});
    if (flag_is_set(arguments, FLAG_SHARED))
        LIST_PUSH(arena, &command->overrides, {setting_table[SETTING_SHARED].variable, "1"});
    return EXIT_OK;
}

/* Prints warnings about the settings. This runs after the command, because only then is it known
 * which daemon was used. */
static void warnings_print(struct command *command)
{
    const kcache_client *client = command->client;
    const struct connection *shared = client->idle;
    while (shared && !*shared->socket)
        shared = shared->next;
    struct texts warnings = settings_warnings(&client->settings, &command->arena,
                                              shared ? &shared->welcome.settings : NULL);
    LIST_EACH (warning, &warnings)
        output_warning("%s", *warning);
}

static int command_run(const struct command_info *info, struct command *command,
                       const struct texts *words)
{
    struct arguments *arguments = &command->arguments;
    const char *problem;
    command->name = info->name;
    if (!arguments_parse(&command->arena, words, command_info_flags(info), arguments, &problem))
        return output_usage(command, "%s", problem);
    if (flag_is_set(arguments, FLAG_HELP)) {
        help_print(stdout, info);
        return EXIT_OK;
    }
    if (arguments->operands.count < info->min)
        return output_usage(command, "%s needs %.*s", info->name,
                            (int)strcspn(info->operands, ". "), info->operands);
    if (arguments->operands.count > info->max)
        return output_usage(command, "%s was not expecting '%s'", info->name,
                            arguments->operands.items[info->max]);
    command->json = flag_is_set(arguments, FLAG_JSON);

    int status = overrides_read(command);
    if (status != EXIT_OK)
        return status;
    if (!client_new(NULL, &command->overrides, &command->client, &command->settings_error) &&
        info->run != doctor_run && info->run != config_run)
        return output_error(&command->settings_error);
    status = info->run(command);
    if (command->client)
        warnings_print(command);
    return status;
}

static int command_line_run(struct command *command, struct texts words)
{
    const char *first = words.items[0];
    struct texts rest = {words.items + 1, words.count - 1, 0};
    if (text_equal(first, ARCH_PROBE_FLAG))
        return arch_probe_serve();
    if (text_equal(first, "--version"))
        return printf("kcache %s\n", kcache_version()) < 0;

    if (text_equal(first, "--manual")) {
        manual_print();
        return EXIT_OK;
    }

    bool help = text_equal(first, "help") || text_equal(first, "--help") || text_equal(first, "-h");
    if (help && !rest.count) {
        overview_print(stdout);
        return EXIT_OK;
    }
    static const char *help_flag = "--help";
    if (help) {
        first = rest.items[0];
        rest = (struct texts){&help_flag, 1, 0};
    }
    struct texts names = {0};
    for (const struct command_info *info = command_table; info->name; info++) {
        if (text_equal(info->name, first))
            return command_run(info, command, &rest);
        LIST_PUSH(&command->arena, &names, info->name);
    }
    return output_usage(command, "there is no command '%s'; %s", first,
                        spelling_suggest(&command->arena, first, &names));
}

int main(int argc, char **argv)
{
    memory_failure_set_fatal();
    /* kcache stands in front of a tool, or a link to kcache has the tool's name. */
    char **tool = !argc ? NULL : tool_of_path(*argv) ? argv : wrapped_words(argv + 1);
    bool launches = tool && (tool_of_path(*tool) || text_equal(text_base_name(*tool), "ccache"));
    if (argc < 2 && !launches) {
        overview_print(stderr);
        return EXIT_USAGE;
    }
    struct command command = {.name = ""};
    char **first = launches ? tool : argv + 1;
    struct texts words = {(const char **)first, (size_t)(argv + argc - first), 0};
    int status = launches ? launcher_run(&command, words) : command_line_run(&command, words);
    kcache_client_free(command.client);
    arena_release(&command.arena);

    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    struct error error;
    error_set(&error, STATUS_IO, "cannot write to stdout: %s", error_describe(errno));
    return output_error(&error);
}
