/* The state of one run of a `kcache` command, and the entry point of each command. An entry point
 * returns the exit status. */
#pragma once

#include "cli/arguments.h"
#include "client/transport/route.h"

enum exit_status {
    EXIT_OK = 0,
    EXIT_FAILED = 1,
    EXIT_USAGE = 2,
    EXIT_NOT_CACHED = 3,
};

struct command {
    const char *name;
    struct arena arena;
    struct arguments arguments;
    struct pairs overrides; /* The settings that flags override. */
    /* NULL if the settings are invalid. Only doctor and config run in that case. */
    kcache_client *client;
    struct error settings_error; /* Why the settings are invalid. */
    bool json;
};

int compile_run(struct command *command);
int link_run(struct command *command);
int add_run(struct command *command);
int why_run(struct command *command);
int exec_run(struct command *command);
int ls_run(struct command *command);
int show_run(struct command *command);
int get_run(struct command *command);
int rm_run(struct command *command);
int clear_run(struct command *command);
int stats_run(struct command *command);
int status_run(struct command *command);
int stop_run(struct command *command);
int prewarm_run(struct command *command);
int export_run(struct command *command);
int import_run(struct command *command);
int verify_run(struct command *command);
int gc_run(struct command *command);
int remote_run(struct command *command);
int config_run(struct command *command);
int doctor_run(struct command *command);

/* Sends one request to the daemon, and starts the daemon if necessary. The reply lives in the
 * command's arena. */
static inline bool command_call(struct command *command, enum message_type type,
                                const void *request, enum message_type expected, void *reply,
                                struct error *error)
{
    return connection_call(command->client, ROUTE_SHARED, type, request, &command->arena, expected,
                           reply, error);
}

/* Replaces this process with the program in `words`, which ends with NULL. If that fails, it prints
 * why and returns a shell's exit status. */
int program_exec(const struct texts *words);

/* Runs the program in `words` as `kcache exec` does. */
int hooked_program_exec(struct command *command, struct texts words);

/* Returns the folder that holds the libraries of this installation of kcache. */
const char *library_folder_find(struct arena *arena);

/* Reads --max-size, --max-age and --dry-run. Returns the exit status, and prints any error. */
int gc_flags_parse(struct command *command, struct gc_request *gc);
