/* KCACHE_LOG's lines. */
#include "client/client.h"
#include "lib/base/printable.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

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

void client_log(const kcache_client *client, const char *text)
{
    const char *log = client->settings.log;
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
