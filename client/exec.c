#include "client/exec.h"

#include "client/transport/route.h"
#include "lib/base/file.h"
#include "lib/base/printable.h"
#include "proto/limits.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* The summary's path leads to a descriptor of the `kcache exec` process. A child may outlive that
 * process, or be in another pid namespace. The same path then leads to another program's file, so
 * the inode is checked first. */
static void line_append(const char *place, const char *line)
{
    char *path;
    uint64_t inode = strtoull(place, &path, 10);
    struct stat status;
    if (*path++ != ':' || stat(path, &status) != 0 || status.st_ino != inode || status.st_nlink)
        return;
    int fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (fd < 0)
        return;
    file_write_all(fd, bytes_of_text(line));
    close(fd);
}

/* Returns what this run and each run around it have put in the variable. */
static struct texts runs_split(struct arena *arena, const char *variable)
{
    const char *value = secure_getenv(variable);
    return text_split(arena, value ? value : "", EXEC_RUN_SEPARATOR);
}

static void line_add(const char *compiler, enum summary_letter letter, struct hash key,
                     const struct artifact *hit)
{
    struct arena arena = {0};
    struct texts places = runs_split(&arena, EXEC_SUMMARY_VARIABLE);
    LIST_EACH (place, &places)
        line_append(*place,
                    arena_format(&arena, "%c %s %ju %ju %s\n", (char)letter, hash_format(key).text,
                                 (uintmax_t)(hit ? hit->compile_microseconds : 0),
                                 (uintmax_t)(hit ? hit->finished : 0), compiler));
    arena_release(&arena);
}

void summary_add(const char *compiler, enum summary_letter letter)
{
    line_add(compiler, letter, (struct hash){{0}}, NULL);
}

/* Sends a bookkeeping message. A failure is ignored, so that it does not disturb the
 * application. */
static void daemon_tell(kcache_client *client, enum message_type type, const void *message)
{
    struct arena arena = {0};
    struct error ignored;
    connection_call(client, ROUTE_SHARED, type, message, &arena, MESSAGE_DONE, &(struct nothing){0},
                    &ignored);
    arena_release(&arena);
}

void exec_note_served(kcache_client *client, const char *compiler, const kcache_artifact *artifact,
                      struct hash key, const struct pairs *reasons)
{
    struct arena arena = {0};
    struct texts tags =
        hash_is_zero(key) ? (struct texts){0} : runs_split(&arena, EXEC_TAG_VARIABLE);
    LIST_EACH (tag, &tags)
        daemon_tell(client, MESSAGE_TAG, &(struct labelling){*tag, key});
    arena_release(&arena);
    bool compiled = artifact->outcome == KCACHE_OUTCOME_COMPILED;
    char with_reason[2 * (LIMIT_WORD_BYTES + 1)];
    if (compiled && reasons->count) {
        snprintf(with_reason, sizeof with_reason, "%s\t%s", compiler, reasons->items[0].name);
        compiler = with_reason;
    }
    line_add(compiler, compiled ? SUMMARY_COMPILE : SUMMARY_HIT, key,
             outcome_is_hit(artifact->outcome) ? &artifact->record : NULL);
}

void exec_note_bypass(kcache_client *client, const char *compiler, const char *title,
                      struct pair reason)
{
    struct arena arena = {0};
    if (compiler)
        summary_add(
            arena_format(&arena, "%s\t%.300s", compiler, printable_line(&arena, reason.value)),
            SUMMARY_BYPASS);
    arena_release(&arena);
    if (!client)
        return;
    log_outcome(&client->settings,
                &(struct log_outcome){"bypassed", title, .notes = {&reason, 1, 0}});
    if (!text_equal(reason.name, "daemon"))
        daemon_tell(client, MESSAGE_BYPASS, &reason);
}

bool exec_must_refuse(const char *tool, const struct error *cause)
{
    static atomic_flag has_warned = ATOMIC_FLAG_INIT;
    struct arena arena = {0};
    struct settings settings;
    struct error ignored;
    settings_load(&settings, &arena, NULL, &ignored);
    bool refuses = arena.failed || (settings.cached_only && !settings_skip(&settings, tool));
    if (!atomic_flag_test_and_set(&has_warned))
        dprintf(STDERR_FILENO, "kcache: warning: the cache is not used, because %s\n",
                printable_line(&arena, cause->text));
    arena_release(&arena);
    return refuses;
}
