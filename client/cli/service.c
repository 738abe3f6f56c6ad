/* kcache stats, status and stop. */
#include "client/cli/output.h"
#include "proto/clock.h"

#define STOP_MILLISECONDS 60000

static json_t *counters_under(const struct counters *counters, const char *prefix)
{
    json_t *object = json_object();
    LIST_EACH (counter, &counters->list)
        if (text_after(counter->name, prefix))
            json_object_set_new(object, text_after(counter->name, prefix),
                                json_count(counter->value));
    return object;
}

static void stats_print_json(const struct counters *counters)
{
    static const char *const names[] = {"hits",     "misses",     "compiles",  "joined",
                                        "failures", "bypasses",   "evictions", "entries",
                                        "bytes",    "disk_bytes", "max_bytes"};
    json_t *object = json_object();
    for (size_t i = 0; i < COUNT_OF(names); i++)
        json_object_set_new(object, names[i], json_count(counter_value(counters, names[i])));
    json_object_set_new(object, "saved_seconds",
                        json_real((double)counter_value(counters, "saved_microseconds") / SECOND));
    json_object_set_new(object, "miss_causes", counters_under(counters, "misses."));
    json_object_set_new(object, "bypass_reasons", counters_under(counters, "bypasses."));
    output_json(object);
}

static void count_print(const struct counters *counters, const char *name)
{
    printf("%-14s%llu\n", name, (unsigned long long)counter_value(counters, name));
}

static void breakdown_print(struct arena *arena, const struct counters *counters,
                            const char *prefix)
{
    LIST_EACH (counter, &counters->list)
        if (text_after(counter->name, prefix))
            printf("  %-12s%llu\n", printable_line(arena, text_after(counter->name, prefix)),
                   (unsigned long long)counter->value);
}

static void stats_print(struct arena *arena, const struct counters *counters)
{
    uint64_t hits = counter_value(counters, "hits");
    uint64_t requests = hits + counter_value(counters, "misses");
    printf("%-14s%llu", "hits", (unsigned long long)hits);
    if (requests)
        printf(" (%.1f%%)", 100.0 * (double)hits / (double)requests);
    putchar('\n');
    count_print(counters, "misses");
    breakdown_print(arena, counters, "misses.");
    count_print(counters, "compiles");
    count_print(counters, "joined");
    count_print(counters, "failures");
    count_print(counters, "bypasses");
    breakdown_print(arena, counters, "bypasses.");
    printf("%-14s%s\n", "time saved",
           text_of_duration(arena, counter_value(counters, "saved_microseconds")));
    count_print(counters, "entries");
    count_print(counters, "evictions");
    printf("%-14s%s, in files of %s, limited to %s\n", "stored",
           text_of_bytes(arena, counter_value(counters, "bytes")),
           text_of_bytes(arena, counter_value(counters, "disk_bytes")),
           text_of_bytes(arena, counter_value(counters, "max_bytes")));
}

int stats_run(struct command *command)
{
    struct counters counters;
    struct error error;
    if (!command_call(command, MESSAGE_STATS, NULL, MESSAGE_COUNTERS, &counters, &error))
        return output_error(&error);
    if (command->json)
        stats_print_json(&counters);
    else
        stats_print(&command->arena, &counters);
    return EXIT_OK;
}

int status_run(struct command *command)
{
    struct arena *arena = &command->arena;
    const struct settings *settings = &command->client->settings;
    const char *socket = settings_socket(settings, arena);
    struct state state = {.folder = settings->folder};
    struct error error;
    bool running = connection_call(command->client, ROUTE_RUNNING, MESSAGE_STATUS, NULL, arena,
                                   MESSAGE_STATE, &state, &error);
    if (!running && error.status != STATUS_NOT_FOUND)
        return output_error(&error);

    if (command->json) {
        output_json(json_pack("{sb so so so so so so so}", "running", running, "pid",
                              running ? json_count(state.pid) : json_null(), "socket",
                              json_text(socket), "dir", json_text(state.folder), "workers",
                              json_numbers(&state.workers), "version", json_text(state.release),
                              "compiling", json_count(state.compiling), "waiting",
                              json_count(state.waiting)));
        return EXIT_OK;
    }
    if (running)
        printf("daemon    running, pid %zu, version %s\n", (size_t)state.pid,
               printable_line(arena, state.release));
    else
        printf("daemon    not running%s\n",
               *settings->socket ? "" : "; the next request starts it");
    printf("socket    %s\ndir       %s\n", printable_line(arena, socket),
           printable_line(arena, state.folder));
    if (!running)
        return EXIT_OK;
    printf("workers   %zu of at most %zu%s", state.workers.count, (size_t)state.most_workers,
           state.workers.count ? ":" : "");
    LIST_EACH (pid, &state.workers)
        printf(" %zu", (size_t)*pid);
    printf("\ncompiles  %zu under way or queued\n", (size_t)state.compiling);
    return EXIT_OK;
}

int stop_run(struct command *command)
{
    struct error error = {0};
    struct connection *connection = connection_take(command->client, ROUTE_RUNNING, &error);
    bool running = connection;
    if (running) {
        /* The only reply is the end of the connection, when the daemon's process is gone. */
        channel_send(&connection->channel, MESSAGE_STOP, 0, NULL);
        reply_await(&connection->channel, STOP_MILLISECONDS, &command->arena, MESSAGE_DONE,
                    &(struct nothing){0}, &error);
        connections_free(connection);
    }
    if (error.status != (running ? STATUS_DAEMON : STATUS_NOT_FOUND))
        return output_error(&error);

    if (command->json)
        output_json(json_pack("{sb}", "stopped", running));
    else
        puts(running ? "stopped the daemon" : "no daemon was running");
    return EXIT_OK;
}
