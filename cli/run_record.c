#include "cli/run_record.h"

#include "client/exec.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/table.h"
#include "proto/limits.h"

#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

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
    return (struct run_recorder){command, {run}};
}

/* Lists each entry once, in the order of first use. */
static void line_add(struct run_recorder *recorder, const char *line, size_t length)
{
    struct arena *arena = &recorder->command->arena;
    struct run_report *report = &recorder->report;
    struct hash_text digits = {0};
    struct hash key;
    if (length < SUMMARY_KEY_END || report->keys.count == LIMIT_HINTS)
        return;
    memcpy(digits.text, line + SUMMARY_KEY_START, sizeof digits.text - 1);
    if (!hash_parse(digits.text, 0, &key) || hash_is_zero(key) ||
        table_find(&recorder->listed, KEY_OF(key)))
        return;
    table_add(&recorder->listed, arena_new(arena, 1, sizeof(struct table_link)),
              arena_copy(arena, KEY_OF(key)), report);
    LIST_PUSH(arena, &report->keys, key);
    report->has_compiled |= *line == SUMMARY_COMPILE;
}

static void lines_read(struct run_recorder *recorder, int fd)
{
    char chunk[64 * KIB];
    for (const char *line = NULL; line != chunk;) {
        ssize_t size = pread(fd, chunk, sizeof chunk, recorder->offset);
        const char *end = chunk + (size > 0 ? size : 0);
        line = chunk;
        for (const char *newline; (newline = memchr(line, '\n', (size_t)(end - line)));
             line = newline + 1)
            line_add(recorder, line, (size_t)(newline - line));
        recorder->offset += line - chunk;
    }
    if (!flag_is_set(&recorder->command->arguments, FLAG_SUMMARY))
        fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, recorder->offset);
}

/* A run of published hits has started no daemon, so the report may have to. */
static void report_send(struct run_recorder *recorder)
{
    struct error ignored;
    uint64_t deadline = deadline_after(REPORT_MILLISECONDS);
    struct connection *connection =
        connection_take(recorder->command->client, ROUTE_SHARED, deadline, &ignored);
    if (!connection)
        return;
    channel_send(&connection->channel, MESSAGE_RUN_REPORT, 0, &recorder->report);
    connection_await(connection, deadline, &connection->arena, MESSAGE_DONE, &(struct nothing){0},
                     &ignored);
    connections_free(connection);
}

void run_recorder_report(struct run_recorder *recorder, int fd, bool has_ended)
{
    const struct hashes *keys = &recorder->report.keys;
    size_t before = keys->count;
    lines_read(recorder, fd);
    recorder->report.is_partial = !has_ended;
    if (has_ended ? keys->count : keys->count == before && keys->count != recorder->reported) {
        recorder->reported = keys->count;
        report_send(recorder);
    }
    if (has_ended)
        table_clear(&recorder->listed);
}
