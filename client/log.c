#include "client/log.h"

#include "lib/base/printable.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

/* Uses a single write, so that lines from many processes do not mix. If the log is a pipe whose
 * reader has gone, the SIGPIPE is consumed here and never reaches the application. */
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

static void log_write(const struct settings *settings, const char *text)
{
    const char *log = settings->log;
    bool is_file = !text_equal(log, "stderr");
    int fd = !*log     ? -1
             : is_file ? open(log, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NONBLOCK, 0600)
                       : STDERR_FILENO;
    if (fd < 0)
        return;
    struct arena arena = {0};
    line_write(fd, arena_format(&arena, "%s kcache[%d]: %s\n", printable_now().text, (int)getpid(),
                                printable_line(&arena, text)));
    arena_release(&arena);
    if (is_file)
        close(fd);
}

void log_note(const struct settings *settings, const char *format, ...)
{
    char text[2048] = "note: ";
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + strlen(text), sizeof text - strlen(text), format, arguments);
    va_end(arguments);
    log_write(settings, text);
}

static const char *or_dash(const char *text)
{
    return text_is_empty(text) ? "-" : text;
}

void log_outcome(const struct settings *settings, const struct log_outcome *line)
{
    if (!*settings->log)
        return;
    struct arena arena = {0};
    const char *text = arena_format(&arena, "%s %s %s %s", line->outcome, or_dash(line->title),
                                    or_dash(line->arch), or_dash(line->key));
    LIST_EACH (note, &line->notes)
        text = arena_format(&arena, "%s [%s: %s]", text, note->name, note->value);
    log_write(settings, text);
    arena_release(&arena);
}
