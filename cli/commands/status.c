/* kcache status: reports on the daemon, and never starts one. */
#include "cli/output/print.h"
#include "lib/base/clock.h"

#define LISTED_COMPILES 32

static json_t *json_text_or_null(const char *text)
{
    return json_text(text_is_empty(text) ? NULL : text);
}

static void status_print_json(const struct settings *settings, const struct daemon_status *state,
                              const char *socket)
{
    json_t *compiles = json_array();
    LIST_EACH (compile, &state->compiles)
        json_array_append_new(
            compiles,
            json_pack("{so so sf so so}", "name", json_text(compile->name), "arch",
                      json_text(compile->arch), "seconds", (double)compile->milliseconds / 1000,
                      "waiters", json_count(compile->waiters), "worker",
                      compile->worker ? json_count(compile->worker) : json_null()));
    output_json(json_pack(
        "{sb so so so so so so so so so so so so so so sb}", "running", state->pid != 0, "pid",
        state->pid ? json_count(state->pid) : json_null(), "socket", json_text(socket), "dir",
        json_text(state->folder), "workers", json_numbers(&state->workers), "version",
        json_text(state->release), "compiling", json_count(state->compiling), "waiting",
        json_count(state->waiting), "compiles", compiles, "moved",
        json_text_or_null(settings->moved), "remote", json_text_or_null(state->remote), "uploads",
        json_count(state->uploads), "remote_trouble", json_text_or_null(state->remote_error),
        "store_trouble", json_text_or_null(state->store_error), "set_aside",
        json_text_or_null(state->damaged_path), "overfull", state->overfull));
}

/* Prints nothing if `text` is empty. */
static void line_print(struct arena *arena, const char *name, const char *before, const char *text,
                       const char *after)
{
    if (!text_is_empty(text))
        printf("%-9s %s%s%s\n", name, before, printable_line(arena, text), after);
}

static void work_print(struct arena *arena, const struct daemon_status *state)
{
    printf("workers   %zu, of which %zu may compile at once%s", state->workers.count,
           (size_t)state->max_workers, state->workers.count ? ":" : "");
    LIST_EACH (pid, &state->workers)
        printf(" %zu", (size_t)*pid);
    printf("\ncompiles  %zu under way or queued\n", (size_t)state->compiling);
    for (size_t i = 0; i < state->compiles.count && i < LISTED_COMPILES; i++) {
        const struct compile_status *compile = &state->compiles.items[i];
        printf("  %-7s %8s  %zu waiting  %-7s %s\n", compile->worker ? "running" : "queued",
               text_of_duration(arena, compile->milliseconds * MILLISECOND),
               (size_t)compile->waiters, printable_line(arena, compile->arch),
               printable_line(arena, compile->name));
    }
    if (state->uploads)
        printf("uploads   %zu pending\n", (size_t)state->uploads);
}

static void status_print(struct arena *arena, const struct settings *settings,
                         const struct daemon_status *state, const char *socket)
{
    if (state->pid)
        printf("daemon    running, pid %zu, version %s\n", (size_t)state->pid,
               printable_line(arena, state->release));
    else
        printf("daemon    not running%s\n",
               *settings->socket ? "" : "; the next request starts it");
    line_print(arena, "socket", "", socket, "");
    line_print(arena, "dir", "", state->folder, "");
    if (text_equal(state->folder, settings->folder))
        line_print(arena, "", "moved here because ", settings->moved, "");
    LIST_EACH (seed, &settings->seeds)
        line_print(arena, "seed", "", *seed, "");
    line_print(arena, "remote", "", state->remote, settings->remote_read_only ? ", read-only" : "");
    if (state->pid)
        work_print(arena, state);
    line_print(arena, "trouble", "", state->remote_error, "");
    line_print(arena, "trouble", "", state->store_error, "; kernels compile, but may not be kept");
    line_print(arena, "trouble", "a damaged store was set aside as ", state->damaged_path,
               "; `kcache verify --repair` salvages it");
    line_print(arena, "trouble", "", state->overfull ? OVERFULL_TEXT : "", "");
}

int status_run(struct command *command)
{
    struct arena *arena = &command->arena;
    const struct settings *settings = &command->client->settings;
    const char *socket = settings_socket(settings, arena);
    struct daemon_status state = {.folder = settings->folder, .remote = settings->remote};
    struct error error;
    if (connection_call(command->client, ROUTE_RUNNING, MESSAGE_STATUS, NULL, arena,
                        MESSAGE_DAEMON_STATUS, &state, &error))
        socket = command->client->idle->socket;
    else if (error.status != STATUS_NOT_FOUND)
        return output_error(&error);

    if (command->json)
        status_print_json(settings, &state, socket);
    else
        status_print(arena, settings, &state, socket);
    return EXIT_OK;
}
