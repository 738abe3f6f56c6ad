#include "client/compile/journal.h"

#include "proto/printable.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

const char *item_outcome_name(const struct item *item)
{
    static const char *const names[] = {
        [KCACHE_OUTCOME_COMPILED] = "compiled",
        [KCACHE_OUTCOME_HIT] = "hit",
        [KCACHE_OUTCOME_JOINED] = "joined",
    };
    size_t outcome = item->artifact ? item->artifact->outcome : 0;
    return !outcome ? "failed" : outcome < COUNT_OF(names) ? names[outcome] : "hit";
}

/* One write, so that lines from many processes do not mix. If the reader of a pipe has gone, the
 * signal for that is ours to take. */
static void line_write(int fd, const char *line)
{
    sigset_t pipe_only;
    sigset_t before;
    sigemptyset(&pipe_only);
    sigaddset(&pipe_only, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &pipe_only, &before);
    if (write(fd, line, strlen(line)) < 0 && errno == EPIPE)
        sigtimedwait(&pipe_only, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static const char *item_describe(struct arena *arena, const struct item *item)
{
    const struct plan *plan = &item->plan;
    const kcache_artifact *artifact = item->artifact;
    const char *arch = artifact ? artifact->record.arch : plan->submission.query.arch;
    const char *text =
        arena_format(arena, "%s %s %s %s", item_outcome_name(item), plan->title ? plan->title : "-",
                     arch ? arch : "-", artifact ? artifact->key.text : "-");
    if (!artifact || artifact->outcome != KCACHE_OUTCOME_HIT)
        LIST_EACH (reason, &item->reasons)
            text = arena_format(arena, "%s [%s: %s]", text, reason->name, reason->value);
    if (item->fallback)
        text = arena_format(arena, "%s [not stored: %s]", text, item->fallback);
    if (!artifact)
        text = arena_format(arena, "%s [error: %.*s]", text, (int)strcspn(item->error.text, "\n"),
                            item->error.text);
    return text;
}

static void text_log(struct arena *arena, const char *log, const char *text)
{
    bool is_file = !text_equal(log, "stderr");
    int fd = is_file ? open(log, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NONBLOCK, 0600)
                     : STDERR_FILENO;
    if (fd < 0)
        return;
    line_write(fd, arena_format(arena, "%s kcache[%d]: %s\n", printable_now().text, (int)getpid(),
                                printable_line(arena, text)));
    if (is_file)
        close(fd);
}

void journal_write(const kcache_client *client, const struct item *item)
{
    struct arena arena = {0};
    if (*client->settings.log)
        text_log(&arena, client->settings.log, item_describe(&arena, item));
    arena_release(&arena);
}

void journal_write_bypass(const kcache_client *client, const char *title, struct pair reason)
{
    struct arena arena = {0};
    if (*client->settings.log)
        text_log(
            &arena, client->settings.log,
            arena_format(&arena, "bypassed %s - - [%s: %s]", title, reason.name, reason.value));
    arena_release(&arena);
}
