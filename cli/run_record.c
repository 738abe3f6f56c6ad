#include "cli/run_record.h"

#include "client/exec.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/table.h"
#include "proto/limits.h"

#include <glob.h>
#include <stdlib.h>
#include <sys/random.h>

#define REPORT_MILLISECONDS 2000

/* The kinds of GPU are read from sysfs, which does not wake the hardware. */
static void gpus_add(struct arena *arena, struct texts *parts)
{
    struct texts kinds = {0};
    glob_t paths = {0};
    glob("/sys/bus/pci/drivers/nvidia/*/device", 0, NULL, &paths);
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        struct loaded_file file;
        struct error ignored;
        if (file_load(arena, paths.gl_pathv[i], MIB, NULL, &file, &ignored))
            LIST_PUSH(arena, &kinds, (const char *)file.content.data);
    }
    globfree(&paths);
    texts_sort_unique(&kinds);
    LIST_EACH (kind, &kinds)
        LIST_PUSH(arena, parts, *kind);
}

/* Ranks, ports, folders and tokens differ between machines. So a command is known only by the names
 * of its program, its Python module and the files among its arguments. */
static struct hash command_hash(struct command *command, const struct texts *words)
{
    struct arena *arena = &command->arena;
    struct texts parts = {0};
    for (size_t i = 0; i < words->count && words->items[i]; i++) {
        struct stat status;
        if (!i || text_equal(words->items[i - 1], "-m") ||
            (stat(words->items[i], &status) == 0 && S_ISREG(status.st_mode)))
            LIST_PUSH(arena, &parts, text_base_name(words->items[i]));
    }
    gpus_add(arena, &parts);
    return hash_of(record_encode(arena, &request_schema, &(struct request){.options = parts}));
}

struct run_recorder run_recorder_start(struct command *command, const struct texts *words)
{
    struct run_identity run = {command_hash(command, words)};
    if (getrandom(&run.own, sizeof run.own, 0) == sizeof run.own)
        setenv(RUN_VARIABLE,
               arena_format(&command->arena, "%s%s", hash_format(run.command).text,
                            hash_format(run.own).text),
               true);
    return (struct run_recorder){run};
}

/* Lists each entry once, in the order of first use. */
static void keys_read(struct arena *arena, const char *path, struct run_report *report)
{
    struct loaded_file file;
    struct error ignored;
    if (!file_load(arena, path, LIMIT_INPUTS_BYTES, NULL, &file, &ignored))
        return;
    struct table listed = {0};
    struct texts lines = text_split(arena, (const char *)file.content.data, "\n");
    LIST_EACH (line, &lines) {
        struct hash key;
        if (strlen(*line) < SUMMARY_KEY_END || report->keys.count == LIMIT_HINTS ||
            !hash_parse(
                arena_format(arena, "%.*s", (int)(2 * sizeof key), *line + SUMMARY_KEY_START), 0,
                &key) ||
            hash_is_zero(key) || table_find(&listed, KEY_OF(key)))
            continue;
        table_add(&listed, arena_new(arena, 1, sizeof(struct table_link)),
                  arena_copy(arena, KEY_OF(key)), report);
        LIST_PUSH(arena, &report->keys, key);
        report->has_compiled |= **line == SUMMARY_COMPILE;
    }
    table_clear(&listed);
}

void run_recorder_report(struct run_recorder *recorder, kcache_client *client, const char *path,
                         bool has_ended)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return;
    bool has_settled = status.st_size == recorder->seen && status.st_size != recorder->reported;
    recorder->seen = status.st_size;
    if (!has_settled && !has_ended)
        return;
    recorder->reported = status.st_size;

    struct arena arena = {0};
    struct run_report report = {recorder->run, .is_partial = !has_ended};
    struct error ignored;
    uint64_t deadline = deadline_after(REPORT_MILLISECONDS);
    keys_read(&arena, path, &report);
    struct connection *connection =
        report.keys.count ? connection_take(client, ROUTE_RUNNING, deadline, &ignored) : NULL;
    if (connection) {
        channel_send(&connection->channel, MESSAGE_RUN_REPORT, 0, &report);
        connection_await(connection, deadline, &arena, MESSAGE_DONE, &(struct nothing){0},
                         &ignored);
    }
    connections_free(connection);
    arena_release(&arena);
}
